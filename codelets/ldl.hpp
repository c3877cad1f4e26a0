// The tasks of the symmetric path that are not Cholesky's own. symmetric_pivots.hpp has the notation, and
// `flip` says which of ᴴ and ᵀ it is. A factored panel's rows below its diagonal block still lack their own
// part of T.
#pragma once

#include "codelets/symmetric_pivots.hpp"

namespace tileinv::ldl {

// Beyond these limits LU is the more accurate. The scaled matrix's entries are at most 1.
constexpr double largest_factor_entry = 2.5;
constexpr double largest_multiplier = 8; ///< an entry of L over its column's diagonal one

/// A = Tᴴ L S Lᴴ T. `factor` throws a PivotFailure as soon as L grows too large.
Codelet eliminate(Index n, Span other, Span own, Op flip, const Pivots& pivots);
Codelet factor(Index n, Span own, Op flip, Pivots& pivots);

/// L⁻¹ becomes L⁻ᴴ S L⁻¹, with Cholesky's `apply_adjoint`
Codelet square(Index n, Span own, Op flip, const Pivots& pivots);
/// That becomes the inverse of A.
Codelet unmix(Index n, Span own, Op flip, const Pivots& pivots);

/// On the tile's rows `own`.
Codelet mix_rows(Direction direction, Span own, Index width, const Pivots& pivots);
Codelet sign_rows(Index n, Index width, const Pivots& pivots);

} // namespace tileinv::ldl
