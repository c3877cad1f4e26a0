#include "runtime/cuda_card.hpp"

#include "codelets/cuda/card_passes.hpp"
#include "codelets/cuda/kernels.hpp"
#include "codelets/gemm_rates.hpp"

namespace tileinv {

using cuda::check;

Index CudaCard::free_memory() {
    return on_device([] {
        std::size_t free = 0;
        std::size_t total = 0;
        check(cudaMemGetInfo(&free, &total), "report its memory");
        return static_cast<Index>(free - free / 100);
    });
}

std::shared_ptr<std::byte> CudaCard::allocate(Index bytes) {
    return {on_device([&] { return cuda::allocate(bytes).release(); }), releasing<cudaFree>()};
}

// This selects no device, which would start a context on a card that the program does not use.
bool CudaCard::holds(const void* address) {
    cudaPointerAttributes found{};
    return std::async(std::launch::async, [&] { return cudaPointerGetAttributes(&found, address); }).get() ==
               cudaSuccess &&
           (found.type == cudaMemoryTypeDevice || found.type == cudaMemoryTypeManaged) &&
           found.device == device_;
}

void CudaCard::wait_for(std::optional<void*> stream) {
    // The calling thread's own stream has no name on another thread.
    const bool is_named = stream && *stream != cudaStreamPerThread;
    on_device([&] {
        check(is_named ? cudaStreamSynchronize(static_cast<cudaStream_t>(*stream)) : cudaDeviceSynchronize(),
              "finish the caller's work");
    });
}

void CudaCard::transfer(Block from, Block to, int threads) {
    on_stream([&](const cuda::PassStream& stream) {
        if (to.bytes() < 4 * staging_buffer_bytes) {
            // The copy engines take 0.1 µs for each column, so a kernel packs short ones, such as a
            // diagonal's.
            const cuda::DeviceList<std::byte> buffer(stream, to.bytes());
            const Block packed = Block::packed(buffer.data(), to.rows, to.columns, to.type);
            from.card == nullptr ? cuda::start_copy(stream, from, packed)
                                 : cuda::copy_part(stream, Part::all, from, packed);
            from.card == nullptr ? cuda::copy_part(stream, Part::all, packed, to)
                                 : cuda::start_copy(stream, packed, to);
            check(cudaStreamSynchronize(stream), "copy a matrix");
            return;
        }
        if (const int copiers = std::min(threads, most_staging_threads);
            !staged_ || staged_->threads() < copiers) {
            staged_.emplace(device_, copiers);
        }
        from.card == nullptr ? staged_->upload(stream, from, to) : staged_->download(stream, from, to);
    });
}

void CudaCard::convert(Block from, Block to, double real_factor, double imaginary_factor) {
    on_stream([&](const cuda::PassStream& stream) {
        cuda::convert(stream, from, to, real_factor, imaginary_factor);
    });
}

void CudaCard::transpose(Block from, Block to, Transposing how, std::optional<Triangle> only) {
    on_stream([&](const cuda::PassStream& stream) { cuda::transpose(stream, from, to, how, only); });
}

void CudaCard::gather_columns(Block block, std::span<const Index> origin) {
    on_stream([&](const cuda::PassStream& stream) { cuda::gather_columns(stream, block, origin); });
}

void CudaCard::pick(Block from, std::span<const Position> starts, Block host) {
    on_stream([&](const cuda::PassStream& stream) { cuda::pick(stream, from, starts, host); });
}

std::vector<Card::ColumnSize> CudaCard::measure_columns(Block columns, std::optional<Triangle> only,
                                                        Index first) {
    return on_stream(
        [&](const cuda::PassStream& stream) { return cuda::measure_columns(stream, columns, only, first); });
}

std::vector<double> CudaCard::sum_rows(Block columns, std::span<const ColumnWeights> weights) {
    return on_stream(
        [&](const cuda::PassStream& stream) { return cuda::sum_rows(stream, columns, weights); });
}

std::vector<cuda::Probes> CudaCard::sum_columns(Block columns, std::span<const double> weights,
                                                std::span<const cuda::Probes> probes) {
    return on_stream(
        [&](const cuda::PassStream& stream) { return cuda::sum_columns(stream, columns, weights, probes); });
}

void CudaCard::drop_stream() {
    const std::lock_guard lock(using_stream_);
    staged_.reset();
    stream_.reset();
}

} // namespace tileinv
