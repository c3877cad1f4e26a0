#include "runtime/accelerator.hpp"

namespace tileinv {

Accelerators find_cuda_devices() { return {}; }

} // namespace tileinv
