#pragma once

#include "runtime/ranks.hpp"

namespace tileinv {

/// Whether the entries beside a square block's diagonal mirror each other, to within `tolerance` of their own
/// size or to the rounding of the diagonal's. That is enough to tell most matrices that are not symmetric.
bool mirrors_beside_diagonal(Block square, double tolerance);
/// Likewise for those that Cholesky cannot factor.
bool may_be_definite(Block square);

/// What a scan notices of a square matrix that its owner may not have meant.
class Pattern {
public:
    /// Takes whole columns, from column `first` on.
    void add(Block columns, Index first, int threads);
    void combine(Ranks& ranks);

    bool may_be_nearly_symmetric() const { return unmirrored_ == 0; }
    /// The stored triangle that has all the entries off the diagonal, if there are any.
    std::optional<Triangle> only_triangle() const;

private:
    Index unmirrored_ = 0;
    Index has_upper_ = 0;
    Index has_lower_ = 0;
};

} // namespace tileinv
