// The mathematics of each job, as sweeps over tiles.
#pragma once

#include "checks/scan.hpp"
#include "runtime/planner/plan.hpp"

#include <optional>

namespace tileinv {

/// What a job's tasks share. They look at it only when they run, so a plan can be made before it is filled.
class Factors {
public:
    explicit Factors(Index n) : pivots(n) {}

    Pivots pivots;
    std::optional<Scan> scan;
    std::optional<Scan> right_scan; ///< of a solve's right-hand sides
    Scaling scaling;
    Tolerance right_tolerance; ///< of the products that update those

    /// The column of the inverse that a column of the tiles becomes, once all pivots are known.
    std::span<const Index> places();
    void forget_places() { places_.clear(); }

private:
    std::mutex placing_;
    std::vector<Index> places_;
};

Workload inversion(Index n, Scalar type, Structure structure, Factors& factors, int threads);

/// The operands are A, B and the probes, which are checked but are no part of the result.
constexpr int probes_operand = 2;
Workload solution(Index n, Index columns, Scalar type, Structure structure, Factors& factors);

/// The operands are A, C and B.
Workload multiplication(Index rows, Index depth, Index columns, Scalar type, bool in_place);

} // namespace tileinv
