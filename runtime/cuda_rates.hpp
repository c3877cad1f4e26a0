#pragma once

#include "runtime/accelerator.hpp"

namespace tileinv::cuda {

/// The current device's rates, measured in at most `budget` bytes. A card that is busy measures slow, so the
/// user's cache folder keeps the best seen for each card and type, and those are returned.
Gpu rates_of_current_device(Scalar type, Index budget);

} // namespace tileinv::cuda
