#include "codelets/cuda/cuda_support.hpp"

#include "tiles/text.hpp"

namespace tileinv::cuda {

void check(cudaError_t status, const char* action) {
    if (status != cudaSuccess) {
        cudaGetLastError();
        fail<ResourceError>("the GPU failed to {}: {}", action, cudaGetErrorString(status));
    }
}

void check(cublasStatus_t status, const char* action) {
    if (status != CUBLAS_STATUS_SUCCESS) {
        fail<ResourceError>("cuBLAS failed to {}: {}", action, libraries().cublasGetStatusString(status));
    }
}

void check(cusolverStatus_t status, const char* action) {
    if (status != CUSOLVER_STATUS_SUCCESS) {
        fail<ResourceError>("cuSOLVER failed to {}: status {}", action, static_cast<int>(status));
    }
}

DeviceMemory allocate(Index bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes),
          fmt::format("allocate {} (lower --gpu-memory)", format_bytes(bytes)).c_str());
    return DeviceMemory(static_cast<std::byte*>(memory));
}

int attribute(cudaDeviceAttr which) {
    int device = 0;
    int value = 0;
    check(cudaGetDevice(&device), "name itself");
    check(cudaDeviceGetAttribute(&value, which, device), "describe itself");
    return value;
}

Event make_event(unsigned flags) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, flags | cudaEventDisableTiming), "create an event");
    return Event(event);
}

OwnedStream make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    return OwnedStream(stream);
}

void start_copy(cudaStream_t stream, Block from, Block to) {
    if (from.stride == to.rows && to.stride == to.rows) {
        check(cudaMemcpyAsync(to.data, from.data, to.bytes(), cudaMemcpyDefault, stream), "copy a tile");
        return;
    }
    const Index size = size_of(to.type);
    check(cudaMemcpy2DAsync(to.data, to.stride * size, from.data, from.stride * size, to.column_bytes(),
                            to.columns, cudaMemcpyDefault, stream),
          "copy a tile");
}

} // namespace tileinv::cuda
