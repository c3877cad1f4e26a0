#pragma once

#include "runtime/planner/plan.hpp"

namespace tileinv {

struct Simulation {
    double seconds = 0;         ///< of the whole job, with its start, scan and finish
    double compute_seconds = 0; ///< from the first task to the last flop
    double tail_seconds = 0;    ///< after that
    Totals totals;              ///< over all ranks
};

/// Walks the real schedule with a clock in place of the workers.
Simulation simulate(const Workload& workload, const Machine& machine, const Plan& plan, Checkpoint from = {});

} // namespace tileinv
