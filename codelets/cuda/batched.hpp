#pragma once

#include "tiles/block.hpp"

namespace tileinv::cuda {

/// Accelerator::invert_members on the current device, with cuBLAS's batched getrf and getri.
void invert_members(Block members);

} // namespace tileinv::cuda
