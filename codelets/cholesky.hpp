// The tasks of the positive-definite path. They touch only the lower triangle of an n-row matrix. `own` is
// the span of the written tile's diagonal block, and `other` that of the panel's.
#pragma once

#include "codelets/codelet.hpp"

namespace tileinv::chol {

/// A = L Lᴴ
Codelet eliminate(Index n, Span other, Span own);
Codelet factor(Index n, Span own, Pivots& pivots);

/// L becomes L⁻¹
Codelet apply_inverse(Index n, Span other, Span own);
Codelet invert(Index n, Span own);
/// Within the diagonal block.
Codelet clear_above_diagonal(Span own);

/// L⁻¹ becomes L⁻ᴴ L⁻¹
Codelet square(Index n, Span own);
Codelet apply_adjoint(Index n, Span other, Span own, Op flip);

/// The tile's rows `other`, from the panel's rows `own`. These three run on the host.
Codelet mirror_panel(Span other, Span own, Transposing how, int threads);
/// Makes the diagonal block exactly symmetric (Hermitian), from its lower triangle or from both.
Codelet mirror_diagonal(Span own, Op flip, int threads);
Codelet average_diagonal(Span own, Op flip, int threads);

} // namespace tileinv::chol
