#include "algorithms/operations.hpp"
#include "runtime/planner/simulation.hpp"
#include "runtime/resources.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Stands for all that a job would know by the time that it runs.
struct Unknowns {
    Pivots pivots;
    Scaling scaling;
    ColumnPlaces places{pivots};
    RightSides right;
};

Workload workload_for(const Job& job, const PlanRequest& request, Index n, Scalar type, Start start,
                      Unknowns& unknown) {
    const Options& options = job.options;
    const auto solving = [&](Index columns, bool keeps_factors = false) {
        unknown.right = {.columns = columns, .with_probes = !start.is_factored()};
        Workload workload = solution(n, type, start, unknown.scaling, unknown.right, keeps_factors);
        workload.written_afterwards = keeps_factors ? n * n : 0;
        workload.result = keeps_factors ? std::nullopt : workload.result;
        return workload;
    };
    const bool reads_off = request.operation != Operation::invert && request.operation != Operation::solve;
    if (request.operation == Operation::verify || (start.is_factored() && reads_off)) {
        fail<InputError>("there is nothing to plan for {}{}", name(request.operation),
                         start.is_factored() ? " of kept factors" : "");
    }
    switch (request.operation) {
    case Operation::solve: return solving(request.columns);
    case Operation::multiply: return multiplication(n, n, request.columns, type, false);
    case Operation::factor: return solving(probe_columns(type), true);
    case Operation::logdet: return solving(0);
    case Operation::cholesky: return solving(0, true);
    default: break;
    }
    if (options.only_rows || options.only_columns) {
        return solving(std::ranges::min(inverse_size(options, n)));
    }
    if (options.diagonal && start.method.is_cholesky()) {
        return lower_inversion(n, type, start, unknown.scaling);
    }
    const bool solves = start.is_factored() && start.method.swaps_rows();
    Workload workload =
        solves ? solving(n) : inversion(n, type, start, unknown.scaling, unknown.places, job.threads);
    for (Index zeros = 0; solves && zeros < n; ++zeros) {
        unknown.right.leading_zeros.push_back(zeros);
    }
    workload.result = options.diagonal ? std::nullopt : workload.result;
    return workload;
}

Index output_entries(const Options& options, const PlanRequest& request, Index n) {
    switch (request.operation) {
    case Operation::invert: return inverse_size(options, n)[0] * inverse_size(options, n)[1];
    case Operation::solve:
    case Operation::multiply: return n * request.columns;
    case Operation::logdet: return 0;
    default: return n * n;
    }
}

} // namespace

Forecast forecast(Job& job, const PlanRequest& request, const MatrixInfo& a, const KeptFactors* kept,
                  Workload::Medium medium) {
    if (request.ranks < 1 || request.ranks > 4096) {
        fail<InputError>("--ranks must be from 1 to 4096");
    }
    require_size(request.columns);
    if (request.operation != Operation::invert) {
        require_no_part(job.options);
    }
    Forecast found;
    found.n = kept != nullptr ? a.rows : order_of(job.options, a.rows);
    found.type = kept != nullptr ? kept->values->type : job.arithmetic(is_complex(a.type));
    found.output_bytes =
        output_entries(job.options, request, found.n) * size_of(job.options.output_type.value_or(found.type));

    Unknowns unknown;
    const Method& method = Method::of(request.operation == Operation::cholesky ? Structure::positive_definite
                                                                               : job.options.structure);
    const Start start = kept != nullptr ? Start{*kept->factors.method, nullptr, &kept->factors.pivots}
                                        : Start{method, &unknown.pivots};
    Workload workload = workload_for(job, request, found.n, found.type, start, unknown);
    workload.checkpoint = job.options.checkpoint;
    workload.medium = medium;
    workload.reader_bytes = a.buffer_bytes;
    const PlannedMachine planned = job.place(workload, {}, request.ranks);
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
