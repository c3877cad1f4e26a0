#include "runtime/execute.hpp"

#include "codelets/cpu/cpu_blas.hpp"
#include "runtime/eta.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/polling_executor.hpp"
#include "runtime/resources.hpp"
#include "runtime/starpu_executor.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Reduction = Ranks::Reduction;

/// A small job takes fewer threads than it has.
int blas_threads_for(const Plan& plan, const Workload& workload) {
    // With less, waking one of OpenBLAS's threads takes longer than it saves. Substituting waits for memory
    // instead.
    const double flops_a_thread = workload.shape.kind == Shape::Kind::substituting ? 4e6 : 4e7;
    const bool is_small = plan.is_inline && !workload.shape.is_product();
    // OpenBLAS's threads spin while they wait, so each needs a core.
    return static_cast<int>(std::min<double>(std::min(plan.blas_threads(), usable_cpus()),
                                             is_small ? 1 + workload.flops / flops_a_thread : INFINITY));
}

/// Reports what a checkpoint saves, and returns the callback that turns flops into progress.
std::function<void(double flops)> begin_progress(Job& job, const Lease& lease, Checkpoint from) {
    const auto simulate_from = [&](Checkpoint start) {
        return simulate(lease.workload(), lease.planned().machine, lease.plan(), start);
    };
    const Simulation rest = simulate_from(from);
    const double all_flops = (from.sweep + from.position > 0 ? simulate_from({}) : rest).totals.flops;
    const double skipped = 1 - rest.totals.flops / all_flops;
    Report& report = job.report;
    const bool is_first_go = std::exchange(report.expected_seconds, rest.seconds) == 0;
    report.resumed_fraction = is_first_go ? skipped : std::min(skipped, report.resumed_fraction);
    if (is_first_go && skipped > 0) {
        job.notify(fmt::format("resuming from the checkpoint, {:.0f}% of the way through", 100 * skipped));
    }
    return [&job, rest, skipped, watch = Stopwatch()](double flops) {
        const double done = std::min(flops * job.ranks.count / std::max(rest.totals.flops, 1.0), 1.0);
        job.progress("compute", skipped + done * (1 - skipped), seconds_left(rest, done, watch.seconds()));
    };
}

void report_work(Job& job, Totals totals, GpuFlops flops) {
    job.ranks.reduce(Reduction::sum, totals.bytes);
    totals.scratch_read = job.ranks.reduced(Reduction::sum, totals.scratch_read);
    totals.scratch_written = job.ranks.reduced(Reduction::sum, totals.scratch_written);
    add_traffic(totals, job.report);
    for (double* count : {&flops.int8, &flops.skipped, &flops.products, &flops.triangular, &flops.moduli}) {
        *count = job.ranks.reduced(Reduction::sum, *count);
    }
    describe(flops, job.report);
}

} // namespace

void execute(Job& job, Lease& lease, const Sweeps& sweeps, Checkpoint from, TileIo& io,
             const std::function<bool(int)>& loaded, bool scans_late) {
    const Plan& plan = lease.plan();
    const Bindings bindings{lease.memory(), io, job.ranks};
    const auto submit_to = [&](Executor& executor) {
        submit_sweeps(
            sweeps, from,
            {plan, lease.tiling(), executor, &bindings, loaded, scans_late, lease.workload().result});
    };
    // A tiny job has no turn on the machine, so it leaves the count to any job that has.
    const BlasThreads blas_threads(blas_threads_for(plan, lease.workload()), job.engine() == nullptr,
                                   plan.is_inline ? 1 : plan.cpu_workers());
    if (plan.is_inline) {
        PollingExecutor executor([&](double flops) {
            job.progress("compute", std::min(flops / std::max(lease.workload().flops, 1.0), 1.0));
        });
        submit_to(executor);
        return;
    }

    const auto poll = begin_progress(job, lease, from);
    Totals totals;
    const std::shared_ptr<void> connection = job.ranks.connect();
    job.ranks.together([&] {
        const auto executor = make_starpu_executor({*job.engine(), lease.planned().gpus, plan.cpu_workers(),
                                                    plan.streams, plan.ranks > 1, poll, job.trace()});
        submit_to(*executor);
        totals = executor->finish();
    });
    report_work(job, totals, lease.memory().gpu_flops());
}

} // namespace tileinv
