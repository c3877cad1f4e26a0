#pragma once

#include "tiles/block.hpp"

#include <span>

namespace tileinv {

/// Where each row comes from after row i is swapped with row pivots[i], for each i in turn.
std::vector<Index> permutation_of(std::span<const Index> pivots);

/// The swaps whose `permutation_of` undoes that of these.
std::vector<Index> undoing_swaps(std::span<const Index> pivots);
/// Row i becomes what row rows[i] was.
void gather_rows(Block block, std::span<const Index> rows, int threads);

/// Copies column j of `from` to column places[j] of `to`.
void scatter_columns(Block from, Block to, std::span<const Index> places);

/// Moves column j to column destination[j], in place.
void permute_columns(Block block, std::span<const Index> destination, int threads);

/// Does the same as columns become ready. Each goes to its destination once the column there is ready too.
class ColumnSorter {
public:
    void add(Span ready, Block block, std::span<const Index> destination, int threads);

private:
    std::vector<Index> held_; ///< the column that each place holds, or -1 while it is not ready
};

} // namespace tileinv
