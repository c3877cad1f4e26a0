// From the user's options and this machine to a plan.
#pragma once

#include "runtime/engine.hpp"
#include "runtime/planner/gpu_choice.hpp"
#include "runtime/planner/plan.hpp"
#include "runtime/ranks.hpp"

namespace tileinv {

struct PlannedMachine {
    Machine machine;
    Accelerators gpus;
    Plan plan;
    std::string warning;
    /// If set, the plan only gives the tiles their places in host memory, and this makes the real one. It
    /// starts the GPUs' driver, so it is best called beside the scan.
    std::function<PlannedMachine()> complete;
};

struct Request {
    const Options& options;
    Ranks& ranks;
    int cpus;
    /// Bytes that files in a RAM file system will take from this node's memory.
    Index ram_file_bytes = 0;
    /// If not 0, plans for this many ranks, and for H100s if GPUs that are asked for are not here.
    int imagined_ranks = 0;
    bool may_be_incomplete = false;
};

/// For people: a line on the driver, and one for each GPU, with why it would be skipped.
std::vector<std::string> describe_gpus();
/// The host memory that a job on one rank may take beside what is in use.
Index host_budget(const Options& options, Index ram_file_bytes = 0);
Choices choices_of(const Options& options);

/// Whether a job is too small for any plan but the calling thread's.
bool is_tiny(const Workload& workload, const Request& request);

/// Plans on the CPU or the GPUs, whichever ends sooner. `engine` is null only for a tiny job.
PlannedMachine place(const Workload& workload, const Request& request, Engine* engine);

} // namespace tileinv
