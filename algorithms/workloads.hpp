// Each job's operands and sweeps. They look at what they are given only when they run.
#pragma once

#include "algorithms/factors.hpp"
#include "runtime/workload.hpp"

namespace tileinv {

/// From the matrix, or from kept factors in lower panels.
Workload inversion(Index n, Scalar type, Start start, const Scaling& scaling, ColumnPlaces& places,
                   int threads);
/// Cholesky's L⁻¹, which is only checked.
Workload lower_inversion(Index n, Scalar type, Start start, const Scaling& scaling);

/// What the sweeps of a solve need to know of B.
struct RightSides {
    Index columns = 0;
    Op op = Op::none; ///< on A. The adjoint needs kept factors.
    bool with_probes = true;
    std::vector<double> scales = {}; ///< of its columns
    /// For kept factors, these go ahead of the substitutions, or after the adjoint's.
    std::span<const Index> swaps = {};
    /// If known, how many rows of each column are zero when the substitutions begin.
    std::vector<Index> leading_zeros = {};
    /// B has units of its own, so its products may not lean on the size of A's entries.
    Tolerance tolerance = {};
};

/// The operands are A, B and the probes, which are checked but are no part of the result.
constexpr int right_operand = 1;
constexpr int probes_operand = 2;
/// With `keeps_factors`, the panels end in host memory or the store.
Workload solution(Index n, Scalar type, Start start, const Scaling& scaling, const RightSides& b,
                  bool keeps_factors = false);

/// The operands are A, C and B.
Workload multiplication(Index rows, Index depth, Index columns, Scalar type, bool in_place);

} // namespace tileinv
