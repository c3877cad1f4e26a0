#include "codelets/cuda/stream.hpp"

#include "codelets/cuda/kernels.hpp"

namespace tileinv::cuda {

Stream::Stream(cudaStream_t stream) : stream_(stream) {
    cublasHandle_t handle = nullptr;
    check(libraries().cublasCreate(&handle), "start");
    cublas_.reset(handle);
    check(libraries().cublasSetStream(handle, stream), "take a stream");
}

void Stream::assign(const StreamSetup& setup, std::byte* memory) {
    setup_ = setup;
    memory_ = memory;
    // The first half is for `stage` and the second for `fetch`.
    if (const Index bytes = 2 * setup.staging_bytes(); bytes > mapped_bytes_) {
        void* mapped = nullptr;
        check(cudaHostAlloc(&mapped, bytes, cudaHostAllocMapped), "map host memory");
        mapped_.reset(static_cast<std::byte*>(mapped));
        mapped_bytes_ = bytes;
    }
}

std::byte* Stream::stage_bytes(std::span<const std::byte> values) {
    const Index bytes = round_up(std::ssize(values), 16);
    if (bytes > setup_.staging_bytes()) {
        throw std::logic_error("a list exceeds the staging buffer");
    }
    if (staged_bytes_ + bytes > setup_.staging_bytes()) {
        wait();
    }
    std::byte* host = mapped_.get() + std::exchange(staged_bytes_, staged_bytes_ + bytes);
    std::byte* device = memory_ + setup_.workspace_bytes();
    std::ranges::copy(values, host);
    copy_part(stream_, Part::all, Block::packed(host, bytes / 16, 1, Scalar::complex128),
              Block::packed(device, bytes / 16, 1, Scalar::complex128));
    return device;
}

Block Stream::fetch(Block device) {
    const Block host =
        Block::packed(mapped_.get() + mapped_bytes_ / 2, device.rows, device.columns, device.type);
    copy_part(stream_, Part::all, device, host);
    wait();
    return host;
}

void Stream::wait() {
    check(cudaStreamSynchronize(stream_), "run a task");
    staged_bytes_ = 0;
}

} // namespace tileinv::cuda
