#include "io/raw_matrix.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"

namespace tileinv {

/// Calls `move(offset, part, stored)` for each part of `block` that is contiguous in the file. `stored` is
/// the part itself, or a buffer in the file's form.
template <class Move>
void RawMatrix::for_each_run(Index row, Index column, Block block, int threads, const Move& move) const {
    if (block.empty()) {
        return;
    }
    const bool direct =
        block.type == type &&
        (block.stride == rows || block.column_bytes() >= parallel_grain / 16 || block.rows < rows);
    const bool joined = block.rows == rows && (!direct || block.stride == rows);
    const Index step =
        joined ? ceil_div(direct ? 16 * parallel_grain : parallel_grain / 2, block.column_bytes()) : 1;
    parallel_spans(threads, block.columns, block.column_bytes(), [&](Span own) {
        const Buffer buffer = direct ? Buffer() : Buffer(block.rows, std::min(step, own.size()), type);
        for (const Span span : split(own, step)) {
            const Block part = block.columns_in(span);
            move(offset_of(row, column + span.begin), part,
                 direct ? part : buffer.block().columns_in({0, span.size()}));
        }
    });
}

void RawMatrix::read(Index row, Index column, Block into, int threads) const {
    for_each_run(row, column, into, threads, [&](Index offset, Block part, Block stored) {
        file_->read(offset, stored.data, stored.bytes());
        copy(stored, part);
    });
}

void RawMatrix::write(Index row, Index column, Block from, int threads) {
    for_each_run(row, column, from, threads, [&](Index offset, Block part, Block stored) {
        copy(part, stored);
        file_->write(offset, stored.data, stored.bytes());
    });
}

void RawMatrix::sync() {
    file_->sync();
    file_->uncache(bytes_of({0, columns}));
}

std::unique_ptr<RawMatrix> make_temporary_matrix(const MatrixInfo& like, const fs::path& folder) {
    const Index bytes = like.rows * like.columns * size_of(like.type);
    require_space({{"a temporary copy", folder / "tileinv.tmp", bytes}});
    auto file = File::temporary(folder);
    file->reserve(bytes);
    return std::make_unique<RawMatrix>(MatrixInfo{.rows = like.rows,
                                                  .columns = like.columns,
                                                  .type = like.type,
                                                  .layout = like.layout,
                                                  .label = like.label},
                                       file, 0);
}

} // namespace tileinv
