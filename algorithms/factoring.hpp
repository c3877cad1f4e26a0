#pragma once

#include "checks/verdict.hpp"
#include "runtime/run.hpp"

namespace tileinv {

/// What inverting and solving each do in their own way.
class Factoring {
public:
    Factoring() = default;
    Factoring(const Factoring&) = delete;
    Factoring& operator=(const Factoring&) = delete;
    virtual ~Factoring() = default;

    virtual Workload workload(Factors& factors, Structure structure) const = 0;
    /// Just before the sweeps.
    virtual ResultCheck prepare(Run& run, const Factors& factors, Structure structure) = 0;
    /// After them.
    virtual Measurement measure(Run& run, const Factors& factors) = 0;
    virtual const Narrowing& narrowing() const = 0;

    /// Before A's columns up to `end` are overwritten.
    virtual void keep(Index /*end*/, int /*threads*/) {}
    /// Whether `restore` works after any sweeps, and not only after a Cholesky sweep that failed.
    virtual bool can_restore() const { return true; }
    virtual void restore(Run& run, Factors& factors) = 0;
};

/// Scans operand 0, tries Cholesky if it may work and LU otherwise, and judges the result. Returns its
/// figures.
Figures factor_and_judge(Job& job, Run& run, const Matrix& a, Factors& factors, Factoring& steps);

/// Runs `work`, and settles what its failure means for the run's checkpoint.
void guarding_checkpoint(Run& run, const std::function<void()>& work);

} // namespace tileinv
