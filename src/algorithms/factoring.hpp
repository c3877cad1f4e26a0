#pragma once

#include "algorithms/run.hpp"
#include "algorithms/verdict.hpp"

namespace tileinv {

/// What inverting and solving do alike, around their own sweeps.
struct Factoring {
    std::function<Workload(Structure)> workload;
    /// Just before the sweeps for a structure.
    std::function<ResultCheck(Structure)> prepare;
    /// Undoes a Cholesky sweep that failed, so that the originals can be read again.
    std::function<void()> restore;
    /// Puts the residual and the condition number in the report.
    std::function<void()> measure;
};

/// Scans operand 0, tries Cholesky if it may work and LU otherwise, judges the result and publishes it.
void factor_and_publish(Job& job, Run& run, const Matrix& a, Factors& factors, const Factoring& steps);

/// Runs `work`, and settles what its failure means for the run's checkpoint.
void guarding_checkpoint(Run& run, const std::function<void()>& work);

} // namespace tileinv
