// Pivoting for a symmetric or Hermitian matrix that need not be definite.
//
// T A Tᴴ = L S Lᴴ, where L is lower triangular and S is a diagonal of signs. T takes rows in another order,
// and where no diagonal entry is large enough it turns a pair of rows by 45°. For a complex symmetric matrix
// each ᴴ is a ᵀ, T is real and S = I.
#pragma once

#include "codelets/codelet.hpp"

namespace tileinv {

/// T mixes rows only between multiples of this, and within a tile. It is part of the formats of scratch and
/// of kept factors.
constexpr Index pivot_block = 64;

/// One row of T and of S, as it lies in Pivots::rows.
struct SymmetricPivot {
    enum class Role { alone, sum, difference };

    Index source; ///< the row that it takes. A sum and the difference after it take both their rows.
    bool is_negative = false;
    Role role = Role::alone;
    int quarter_turns = 0; ///< a sum's: the pair's second row is first multiplied by i this many times

    Index code() const {
        return source << 5 | quarter_turns << 3 | static_cast<int>(role) << 1 | int{is_negative};
    }
    static SymmetricPivot of(Index code) {
        return {code >> 5, (code & 1) != 0, static_cast<Role>(code >> 1 & 3),
                static_cast<int>(code >> 3 & 3)};
    }
};

/// Overwrites the lower triangle of a pivot block in host memory with L, and records its pivots. `own` is its
/// span in the matrix. Throws a PivotFailure if it is singular.
void factor_pivot_block(Block square, Span own, Op flip, Pivots& pivots);

enum class Direction { forward, back };
/// Applies T's part for the lines `own` to a block that has just those: rows become T a, and columns a Tᴴ.
/// Going `back` undoes that.
void mix_lines(Blas& blas, Side side, Direction direction, Block a, Span own, const Pivots& pivots);
/// S's part for the lines `own`.
std::vector<double> signs_of(Span own, const Pivots& pivots);
/// Multiplies by it, likewise.
void apply_signs(Blas& blas, Side side, Block a, Span own, const Pivots& pivots);

} // namespace tileinv
