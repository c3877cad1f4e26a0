#include "codelets/cuda/staged_copy.hpp"

#include "codelets/gemm_rates.hpp"
#include "tiles/parallel.hpp"
#include "tiles/permutation.hpp"

#include <atomic>
#include <optional>

namespace tileinv::cuda {

struct StagedCopy::Piece {
    Span rows;
    Span columns;
    Block buffer;
    cudaEvent_t moved;
};

StagedCopy::StagedCopy(int device, int threads) : device_(device) {
    void* buffers = nullptr;
    check(cudaHostAlloc(&buffers, 2 * staging_buffer_bytes * threads, cudaHostAllocDefault),
          "pin its copy buffers");
    buffers_.reset(static_cast<std::byte*>(buffers));
    std::generate_n(std::back_inserter(moved_), 2 * threads, [] { return make_event(cudaEventDefault); });
}

/// `start` queues a piece's transfer, and `end` is called once that is done and the next one is queued.
template <class Start, class End>
void StagedCopy::for_each_piece(cudaStream_t stream, Block shape, const Start& start, const End& end) {
    const Index down = ceil_div(shape.column_bytes(), staging_buffer_bytes);
    const Index height = ceil_div(shape.rows, down);
    const Index width = staging_buffer_bytes / (height * size_of(shape.type));
    const Index count = down * ceil_div(shape.columns, width);
    std::atomic<Index> next = 0;
    parallel_for(threads(), std::min<Index>(threads(), count), [&](Index thread) {
        check(cudaSetDevice(device_), "start");
        std::optional<Piece> earlier;
        for (Index buffer = 2 * thread;; buffer ^= 1) {
            std::optional<Piece> piece;
            if (const Index index = next++; index < count) {
                const Span rows = Span{0, height}.shifted(index % down * height).within({0, shape.rows});
                const Span columns = Span{0, width}.shifted(index / down * width).within({0, shape.columns});
                piece = {rows, columns,
                         Block::packed(buffers_.get() + buffer * staging_buffer_bytes, rows.size(),
                                       columns.size(), shape.type),
                         moved_[buffer].get()};
                start(*piece);
                check(cudaEventRecord(piece->moved, stream), "record an event");
            }
            if (earlier) {
                check(cudaEventSynchronize(earlier->moved), "copy a tile");
                end(*earlier);
            }
            if (!(earlier = piece)) {
                return;
            }
        }
    });
}

void StagedCopy::upload(cudaStream_t stream, Block from, Block to) {
    const auto start = [&](const Piece& piece) {
        tileinv::copy(from(piece.rows, piece.columns), piece.buffer);
        start_copy(stream, piece.buffer, to(piece.rows, piece.columns));
    };
    for_each_piece(stream, to, start, [](const Piece&) {});
}

void StagedCopy::download(cudaStream_t stream, Block from, Block to, std::span<const Index> places) {
    for_each_piece(
        stream, from,
        [&](const Piece& piece) { start_copy(stream, from(piece.rows, piece.columns), piece.buffer); },
        [&](const Piece& piece) {
            places.empty() ? tileinv::copy(piece.buffer, to(piece.rows, piece.columns))
                           : scatter_columns(piece.buffer, to.rows_in(piece.rows),
                                             places.subspan(piece.columns.begin, piece.columns.size()));
        });
}

} // namespace tileinv::cuda
