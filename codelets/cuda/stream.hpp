#pragma once

#include "codelets/cuda/cuda_support.hpp"
#include "codelets/gemm_rates.hpp"

namespace tileinv::cuda {

/// A CUDA stream with its cuBLAS handle and its share of a job's device memory.
class Stream {
public:
    explicit Stream(cudaStream_t stream);
    /// `memory` holds setup.bytes().
    void assign(const StreamSetup& setup, std::byte* memory);

    operator cudaStream_t() const { return stream_; }
    cublasHandle_t cublas() const { return cublas_.get(); }
    const StreamSetup& setup() const { return setup_; }
    std::byte* workspace() const { return memory_; }
    std::byte* spare() const { return memory_ + setup_.workspace_bytes() + setup_.staging_bytes(); }

    // Small transfers go through mapped memory, since the copy engines would queue them behind whole tiles.

    /// A device copy of `values`, valid until the next call of `stage`.
    template <class T>
    T* stage(std::span<const T> values) {
        return reinterpret_cast<T*>(stage_bytes(std::as_bytes(values)));
    }
    /// Waits for the stream, and returns a packed host copy that is valid until the next call.
    Block fetch(Block device);
    void wait();

private:
    std::byte* stage_bytes(std::span<const std::byte> values);

    cudaStream_t stream_;
    Owned<cublasHandle_t, destroy_cublas> cublas_;
    StreamSetup setup_;
    std::byte* memory_ = nullptr;
    Owned<std::byte*, cudaFreeHost> mapped_;
    Index mapped_bytes_ = 0;
    Index staged_bytes_ = 0;
};

} // namespace tileinv::cuda
