#include "algorithms/operations.hpp"
#include "algorithms/sweeps.hpp"
#include "runtime/checkpoints.hpp"
#include "runtime/planner/simulation.hpp"
#include "runtime/resources.hpp"
#include "tiles/text.hpp"

namespace tileinv {

Forecast forecast(Job& job, const MatrixInfo& a, std::optional<bool> on_disk, int ranks) {
    if (ranks < 1 || ranks > 4096) {
        fail<InputError>("--ranks must be from 1 to 4096");
    }
    Forecast found;
    found.n = a.rows;
    found.type = job.arithmetic(is_complex(a.type));
    found.output_bytes = a.rows * a.rows * size_of(job.options.output_type.value_or(found.type));

    Factors factors(0);
    Workload workload = inversion(a.rows, found.type, job.options.structure, factors, job.threads);
    workload.checkpoint = job.options.checkpoint;
    workload.files = on_disk.value_or(false);
    workload.ram_files = on_disk == false;
    workload.reader_bytes = a.buffer_bytes;
    const PlannedMachine planned = job.place(workload, {}, ranks);
    const Plan& plan = planned.plan;
    const Tiling tiling(workload.shape, plan.width);
    const Simulation simulation = simulate(workload, planned.machine, plan);
    describe(plan, found);
    add_traffic(simulation.totals, found);
    found.expected_seconds = simulation.seconds;
    found.tiles = tiling.count();
    found.gpu_group = plan.gpus.empty() ? 0 : plan.gpus[0].group;
    found.host_group = plan.host_group;
    if (plan.stores) {
        found.scratch_bytes =
            plan.ranks *
            Store::bytes_for(tiling, Checkpoints::contents(workload.sweeps(tiling), tiling, plan, 0));
    }
    const fs::path scratch = job.options.scratch.empty() ? "." : job.options.scratch;
    try {
        require_space({{"the output", "./output", static_cast<Index>(found.output_bytes)},
                       {"scratch", scratch / "scratch", static_cast<Index>(found.scratch_bytes)}});
    } catch (const ResourceError& shortage) {
        job.notify(fmt::format("if it ran in this folder, there would be {}", shortage.what()));
    }
    found.notices = job.report.notices;
    return found;
}

} // namespace tileinv
