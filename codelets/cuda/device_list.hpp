#pragma once

#include "codelets/cuda/cuda_support.hpp"

#include <span>

namespace tileinv::cuda {

/// Short-lived device memory. Unlike cudaFree, freeing it does not wait for the other streams.
template <class T>
class DeviceList {
public:
    DeviceList(cudaStream_t stream, Index count) : stream_(stream), count_(count) {
        check(cudaMallocAsync(&data_, count * sizeof(T), stream), "allocate a list");
    }
    DeviceList(cudaStream_t stream, std::span<const T> values) : DeviceList(stream, std::ssize(values)) {
        check(cudaMemcpyAsync(data_, values.data(), values.size_bytes(), cudaMemcpyDefault, stream),
              "take a list");
    }
    DeviceList(const DeviceList&) = delete;
    DeviceList& operator=(const DeviceList&) = delete;
    ~DeviceList() { cudaFreeAsync(data_, stream_); }

    T* data() const { return static_cast<T*>(data_); }
    /// The first `count` values, once the stream has made them.
    std::vector<T> fetch(Index count) const {
        check(cudaGetLastError(), "launch a kernel");
        std::vector<T> values(std::min(count, count_));
        check(cudaMemcpyAsync(values.data(), data_, values.size() * sizeof(T), cudaMemcpyDefault, stream_),
              "return a list");
        check(cudaStreamSynchronize(stream_), "pass over a matrix");
        return values;
    }

private:
    cudaStream_t stream_;
    Index count_;
    void* data_ = nullptr;
};

} // namespace tileinv::cuda
