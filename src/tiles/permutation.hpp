#pragma once

#include "tiles/block.hpp"

#include <span>

namespace tileinv {

/// Where each row comes from after row i is swapped with row pivots[i], for each i in turn.
std::vector<Index> permutation_of(std::span<const Index> pivots);

/// Moves column j to column destination[j], in place.
void permute_columns(Block block, std::span<const Index> destination, int threads);

} // namespace tileinv
