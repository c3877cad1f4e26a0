// The tasks of the general path. `own` is the span of a panel's diagonal block, in an n-row matrix, and
// `width` is the number of columns that the panel is applied to.
#pragma once

#include "codelets/codelet.hpp"

namespace tileinv::lu {

/// getrf, trsm and trtri: [A0; A1; A2] becomes the panel [A0 U⁻¹; -U⁻¹ \ L1; L2].
Codelet factor_for_inverse(Index n, Span own, Pivots& pivots);
/// Row swaps, a small triangular solve and the gemm that holds nearly all the work.
Codelet apply_panel(Index n, Span own, Index width, const Pivots& pivots);
/// Multiplies a panel by -L1⁻¹.
Codelet times_inverse_of_lower(Index n, Span own);

/// Plain LU: [A0; A1; A2] becomes [A0; U \ L1; L2].
Codelet factor(Index n, Span own, Pivots& pivots);
/// One step of elimination or forward substitution with a plain LU panel.
Codelet eliminate(Index n, Span own, Index width, const Pivots& pivots);

} // namespace tileinv::lu
