#include "runtime/accelerator.hpp"

namespace tileinv {

Accelerators find_cuda_devices() { return {}; }

CudaDriver describe_cuda_driver() { return {"this build has no CUDA"}; }

} // namespace tileinv
