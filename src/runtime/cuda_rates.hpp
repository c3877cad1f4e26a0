#pragma once

#include "runtime/accelerator.hpp"

namespace tileinv::cuda {

/// The current device's rates. They are measured once for each card and type, in at most `budget` bytes, and
/// kept in the user's cache folder.
Gpu rates_of_current_device(Scalar type, Index budget);

} // namespace tileinv::cuda
