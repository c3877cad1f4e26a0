// Triangular routines of any size. They halve until the pieces suit a library, so that most of their
// flops run in Blas::gemm.
#pragma once

#include "codelets/product.hpp"

#include <functional>

namespace tileinv::blocked {

/// c += alpha op(a) op(b), for shapes that may be empty.
void add_product(Blas& blas, double alpha, Op op_a, Block a, Op op_b, Block b, Block c);
inline void add_product(Blas& blas, double alpha, Block a, Block b, Block c) {
    add_product(blas, alpha, Op::none, a, Op::none, b, c);
}

struct SolveSteps {
    Index widest; ///< of the leaves
    std::function<void(Triangular t, Block b)> leaf;
    std::function<void(const Product&)> multiply;
};
/// The halving behind every triangular solve. Its leaves give `sign` times their solutions, and so does it.
void solve(double sign, Side side, Triangular t, Block b, const SolveSteps& steps);

/// The lower triangle of c += alpha op_a(a) op_b(a)
void herk(Blas& blas, double alpha, Op op_a, Block a, Op op_b, Block c);
void trsm(Blas& blas, Side side, Triangular t, Block b);
void trmm(Blas& blas, double alpha, Side side, Triangular t, Block b);
/// `sign` times trsm's result, for a triangle whose diagonal blocks of leaf_width are held inverted.
void substitute(Blas& blas, double sign, Side side, Triangular t, Block b);

/// Overwrites a triangle t with `sign` t⁻¹, by a solve from the right: the only order that keeps the
/// inverse's residual small.
void trtri(Blas& blas, double sign, Triangular t);
/// Overwrites a lower triangle l with the lower triangle of lᴴ l.
void lauum(Blas& blas, Block l);

/// Pivots count from `offset`.
void getrf(Blas& blas, Block a, std::span<Index> pivots, Index offset);
/// Leaves the upper triangle alone. Returns how many pivots were positive.
Index potrf(Blas& blas, Block a);

/// Any number of row swaps, `longest` at a time. They count from `offset`, which is the block's first row.
void swap_rows(Blas& blas, Block a, std::span<const Index> swaps, Index offset, Index longest);

} // namespace tileinv::blocked
