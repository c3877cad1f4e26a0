#pragma once

#include "codelets/cuda/cuda_support.hpp"

#include <span>

namespace tileinv::cuda {

/// A stream with a pool for its lists, which keeps a few megabytes, since mapping them takes longer than a
/// pass.
class PassStream {
public:
    explicit PassStream(int device) {
        cudaMemPoolProps properties{};
        properties.allocType = cudaMemAllocationTypePinned;
        properties.location = {cudaMemLocationTypeDevice, device};
        cudaMemPool_t pool = nullptr;
        check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
        pool_.reset(pool);
        std::uint64_t kept_bytes = 32 << 20;
        check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
              "size a memory pool");
    }

    operator cudaStream_t() const { return stream_.get(); }
    cudaMemPool_t pool() const { return pool_.get(); }

private:
    Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
    OwnedStream stream_ = make_stream();
};

/// Short-lived device memory. Unlike cudaFree, freeing it does not wait for the other streams.
template <class T>
class DeviceList {
public:
    DeviceList(const PassStream& stream, Index count) : stream_(stream), count_(count) {
        check(cudaMallocFromPoolAsync(&data_, count * sizeof(T), stream.pool(), stream), "allocate a list");
    }
    DeviceList(const PassStream& stream, std::span<const T> values) : DeviceList(stream, std::ssize(values)) {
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
