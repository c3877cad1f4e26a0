#pragma once

#include "codelets/codelet.hpp"

namespace tileinv {

/// One triangular factor among those that a matrix's panels hold.
struct TriangularFactor {
    Part part;
    Op op = Op::none;

    /// Whether solving with it starts from the last row.
    bool solves_upwards() const { return (part == Part::upper) == (op == Op::none); }
};

/// One panel's step of solving with a factor of n rows, for `width` right-hand sides. `own` is the span of
/// the panel's diagonal block.
Codelet substitute(TriangularFactor factor, Index n, Span own, Index width);

} // namespace tileinv
