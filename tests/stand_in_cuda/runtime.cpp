#include "stand_in_cuda/runtime.hpp"

#include <cuda_runtime.h>

#include <cstring>
#include <string_view>
#include <thread>

namespace tileinv::testing {

StandInCuda& stand_in_cuda() {
    static StandInCuda cuda{CUDART_VERSION};
    return cuda;
}

} // namespace tileinv::testing

// NOLINTBEGIN: the linker's names, and C's conventions
namespace {

using tileinv::testing::stand_in_cuda;

thread_local int current = 0;
char anything;

auto& card() { return stand_in_cuda().cards.at(current); }
int succeed() { return 0; }

} // namespace

extern "C" {

void* __real_dlopen(const char* name, int flags);
void* __real_dlsym(void* library, const char* name);

void* __wrap_dlopen(const char* name, int flags) {
    if (name == nullptr || !std::string_view(name).starts_with("libcu")) {
        return __real_dlopen(name, flags);
    }
    const bool is_driver = std::string_view(name).starts_with("libcuda."); // hidden from the real runtime
    return stand_in_cuda().has_libraries && !is_driver ? &anything
                                                       : __real_dlopen("libcublas.so.absent", flags);
}

void* __wrap_dlsym(void* library, const char* name) {
    return library == &anything ? reinterpret_cast<void*>(succeed) : __real_dlsym(library, name);
}

cudaError_t __wrap_cudaDriverGetVersion(int* version) {
    *version = stand_in_cuda().driver_version;
    return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceCount(int* count) {
    *count = static_cast<int>(stand_in_cuda().cards.size());
    return stand_in_cuda().driver_version / 1000 < CUDART_VERSION / 1000 ? cudaErrorInsufficientDriver
                                                                         : cudaSuccess;
}

cudaError_t __wrap_cudaSetDevice(int device) {
    current = device;
    card().has_context = !card().is_taken;
    return card().is_taken ? cudaErrorDevicesUnavailable : cudaSuccess;
}

cudaError_t __wrap_cudaGetDevice(int* device) {
    *device = current;
    return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    *properties = {};
    std::strcpy(properties->name, "Stand-in");
    properties->uuid.bytes[0] = static_cast<char>(device);
    properties->totalGlobalMem = stand_in_cuda().cards.at(device).total;
    return cudaSuccess;
}

// CUDA 12's name for it.
cudaError_t __wrap_cudaGetDeviceProperties_v2(cudaDeviceProp* properties, int device) {
    return __wrap_cudaGetDeviceProperties(properties, device);
}

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int) {
    *value = which == cudaDevAttrMemoryClockRate        ? 2'000'000
             : which == cudaDevAttrGlobalMemoryBusWidth ? 4096
                                                        : 8;
    return cudaSuccess;
}

cudaError_t __wrap_cudaMemGetInfo(size_t* free, size_t* total) {
    *free = card().free;
    *total = card().total;
    return cudaSuccess;
}

cudaError_t __wrap_cudaMalloc(void** memory, size_t bytes) {
    *memory = &anything;
    return bytes <= static_cast<size_t>(card().free) ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t __wrap_cudaGetLastError() {
    return card().runs_kernels ? cudaSuccess : cudaErrorNoKernelImageForDevice;
}
cudaError_t __wrap_cudaHostRegister(void*, size_t, unsigned) {
    return card().pins ? cudaSuccess : cudaErrorNotSupported;
}

cudaError_t __wrap_cudaMemcpyAsync(void*, const void*, size_t, cudaMemcpyKind, cudaStream_t) {
    std::this_thread::sleep_for(std::chrono::microseconds(card().copy_microseconds));
    return cudaSuccess;
}

cudaError_t __wrap_cudaStreamCreateWithFlags(cudaStream_t*, unsigned) { return cudaSuccess; }
cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t __wrap_cudaHostUnregister(void*) { return cudaSuccess; }
cudaError_t __wrap_cudaFree(void*) { return cudaSuccess; }
}
// NOLINTEND
