#pragma once

#include "tiles/matrix.hpp"

namespace tileinv {

/// A caller's view, with a name for messages. Refuses one that makes no sense. For one on a GPU, it waits
/// for the caller's stream.
struct Viewed : MemoryMatrix {
    Viewed(const ConstMatrixView& view, const char* name, const Options& options);
};

void require_square(const ConstMatrixView& view);
void require_shape(const char* name, const ConstMatrixView& view, Index rows, Index columns);
bool overlap(Block a, Block b);

} // namespace tileinv
