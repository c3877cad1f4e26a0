#pragma once

#include "codelets/cuda/libraries.hpp"
#include "tiles/block.hpp"

#include <cuda_runtime.h>

#include <memory>
#include <tuple>

namespace tileinv::cuda {

/// Each throws a ResourceError that says what `action` failed and why.
void check(cudaError_t status, const char* action);
void check(cublasStatus_t status, const char* action);
void check(cusolverStatus_t status, const char* action);

/// cuBLAS's name for T.
template <class T>
using Native = std::tuple_element_t<static_cast<std::size_t>(scalar_of<T>()),
                                    std::tuple<float, double, cuComplex, cuDoubleComplex>>;

template <auto destroy>
struct Destroyer {
    template <class Handle>
    void operator()(Handle handle) const {
        destroy(handle);
    }
};

/// Owns a C handle that `destroy` releases.
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<destroy>>;

using DeviceMemory = Owned<std::byte*, cudaFree>;
using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

// These use the thread's current device.
DeviceMemory allocate(Index bytes);
int attribute(cudaDeviceAttr which);
Event make_event(unsigned flags);
/// One that does not wait for the host program's default stream.
OwnedStream make_stream();

/// Queues a copy between any two memories.
void start_copy(cudaStream_t stream, Block from, Block to);

} // namespace tileinv::cuda
