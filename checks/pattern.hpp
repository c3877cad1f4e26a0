#pragma once

#include "runtime/ranks.hpp"

namespace tileinv {

/// What the three middle diagonals of a square block leave possible. That is enough to tell most matrices
/// that are not symmetric, and most that Cholesky cannot factor.
struct Symmetries {
    bool definite = true;
    bool symmetric = true; ///< or Hermitian

    static Symmetries of(Block square);
};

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
