// Fitting tiles of one width into the memory budgets.
#pragma once

#include "runtime/planner/plan.hpp"

namespace tileinv {

struct Candidate {
    Index width = 0;
    Gemm gemm = Gemm::native;
    int streams = 1;
    double cpu_share = 0;
    bool is_inline = false;
    bool long_batches = false; ///< when spilling, trade disk reads for fewer passes through the GPUs
    bool roomy_gemm = false;   ///< give up slots for the INT8 gemm's best blocks
    bool pinned = false;
};

std::optional<Plan> fit(const Workload& workload, const Machine& machine, const Candidate& candidate);

/// Then the tiles that are written are too few to give each core its own.
bool writes_few_columns(const Workload& workload, const Machine& machine);
Sorting sorting_for(const Workload& workload, const Plan& plan);

} // namespace tileinv
