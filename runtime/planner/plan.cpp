#include "runtime/planner/plan.hpp"

#include "codelets/int8/plan.hpp"
#include "runtime/planner/fit.hpp"
#include "runtime/planner/simulation.hpp"
#include "tiles/text.hpp"

#include <bit>

namespace tileinv {

namespace {

constexpr Index mib = Index{1} << 20;
constexpr Index narrowest_width = 8;
constexpr Index largest_width = 16384;
constexpr Index most_simulated_tiles = 1024;

/// Widths to try, widest first. Each is evened out so that the last tile is no sliver.
std::vector<Index> widths_for(const Shape& shape, const Choices& choices,
                              std::initializer_list<Index> wanted) {
    const Index columns = shape.operands[0].columns;
    if (choices.width) {
        return {std::min(round_up(*choices.width, shape.width_unit), shape.widest())};
    }
    std::vector<Index> widths;
    for (const Index width : wanted) {
        const Index unit = width >= narrowest_strassen
                               ? 2 * plane_vector_unit
                               : std::clamp<Index>(std::bit_floor<std::uint64_t>(width / 4), narrowest_width,
                                                   plane_vector_unit);
        const Index even =
            std::min(round_up(ceil_div(columns, ceil_div(columns, width)), unit), shape.widest());
        const Index least =
            std::max(width >= 8 * columns ? width : even, ceil_div(shape.columns(), most_tiles - 2));
        const Index allowed = std::min(round_up(least, shape.width_unit), shape.widest());
        if (widths.empty() || allowed < widths.back()) {
            widths.push_back(allowed);
        }
    }
    return widths;
}

/// Wide tiles suit gemm, but each core needs several, in memory, to keep busy while panels are factored.
std::optional<Plan> plan_for_cpus(const Workload& workload, const Machine& machine, const Choices& choices) {
    const Shape& shape = workload.shape;
    const bool one_tile = choices.width.value_or(shape.widest()) >= shape.widest();
    // Where all cores share each task, workers would only add that the job can be stopped midway.
    const bool shared = writes_few_columns(workload, machine);
    const double start_up_flops =
        machine.started && !shared ? 3e8 * std::min(machine.cpus, 2) : 4e9 * machine.cpus;
    if (one_tile && machine.ranks == 1 && !workload.checkpoint && workload.flops < start_up_flops) {
        auto plan = fit(workload, machine, {.width = shape.widest(), .is_inline = true});
        if (plan && !plan->stores) {
            return plan;
        }
    }
    std::optional<Plan> best;
    for (const Index width : widths_for(shape, choices, {512, 384, 256, 192, 128, 96, 64, 32, 16, 8})) {
        const auto plan = fit(workload, machine, {.width = width, .long_batches = true});
        best = plan && !(best && best->resident && !plan->resident) ? plan : best;
        const bool busy = plan && std::ssize(plan->owners) >= 3 * machine.cpus + 10 &&
                          (plan->resident || plan->host_slots >= 2 * machine.cpus + 10);
        if (busy || (plan && shared && (plan->resident || plan->host_slots >= 6)) ||
            (plan && width <= 96 && (plan->resident || plan->host_slots >= 12))) {
            break;
        }
    }
    return best;
}

using Change = std::function<void(Candidate&)>;

/// What else may be tried at any width.
std::vector<Change> changes_for(const Machine& machine, const Choices& choices) {
    std::vector<Change> changes{[](Candidate& it) { it.streams = most_streams + 1 - it.streams; },
                                [](Candidate& it) { it.roomy_gemm = !it.roomy_gemm; },
                                [](Candidate& it) { it.long_batches = !it.long_batches; }};
    if (choices.gemm == Gemm::automatic) {
        changes.emplace_back(
            [](Candidate& it) { it.gemm = it.gemm == Gemm::native ? Gemm::automatic : Gemm::native; });
    }
    if (!choices.pinned) {
        changes.emplace_back([](Candidate& it) { it.pinned = !it.pinned; });
    }
    const double cpu_flops = machine.cpu_flops * machine.cpus;
    const double fair =
        cpu_flops / (cpu_flops + machine.gpus[0].rates.flops * static_cast<double>(machine.gpus.size()));
    for (const double share : {0.0, 0.4 * fair, 0.8 * fair}) {
        if (!choices.cpu_share && fair > 0.05) {
            changes.emplace_back([share](Candidate& it) { it.cpu_share = share; });
        }
    }
    return changes;
}

/// What needs the least memory at a width.
Candidate leanest(Index width, const Choices& choices, bool pinned) {
    return {.width = width,
            .gemm = choices.gemm == Gemm::int8 ? Gemm::int8 : Gemm::native,
            .cpu_share = choices.cpu_share.value_or(0),
            .pinned = choices.pinned.value_or(pinned)};
}

bool holds_all(const Plan& plan) { return plan.gpus[0].group == plan.gpus[0].slots; }

struct Trial {
    Candidate candidate;
    std::optional<Plan> plan;
    double seconds = INFINITY;
};

/// Starts from `first`, and keeps each change that the simulation finds faster.
Trial best_from(Candidate first, double to_beat, const Workload& workload, const Machine& machine,
                const Choices& choices) {
    Trial best{first};
    const auto attempt = [&](const Candidate& candidate) {
        auto plan = fit(workload, machine, candidate);
        if (!plan || (best.plan && candidate.long_batches && plan->resident)) {
            return;
        }
        const bool too_long = workload.shape.tiles(candidate.width) > most_simulated_tiles;
        const double seconds = too_long ? 1e300 : simulate(workload, machine, *plan).seconds;
        if (seconds < best.seconds) {
            best = {candidate, std::move(plan), seconds};
        }
    };
    attempt(first);
    for (const bool pinned : {false, true}) {
        if (!best.plan) {
            attempt(leanest(first.width, choices, pinned));
        }
    }
    // With room for all tiles, what was best at the last width is nearly so at this one.
    if (!best.plan || (holds_all(*best.plan) && best.seconds > to_beat)) {
        return best;
    }
    for (const Change& change : changes_for(machine, choices)) {
        Candidate changed = best.candidate;
        change(changed);
        attempt(changed);
    }
    return best;
}

bool is_thin_solve(const Shape& shape) {
    return shape.kind == Shape::Kind::substituting && shape.columns() < shape.height() + plane_vector_unit;
}

/// The simulation leaves out two costs of wide tiles, which show in short jobs.
Index widest_on_gpus(const Workload& workload) {
    if (is_thin_solve(workload.shape)) {
        return 4096; // their workspace takes longer to allocate than the solve does
    }
    // With no copies to hide, only other tiles' products can fill the waits within a panel.
    const Index rows = workload.shape.height();
    return workload.card != nullptr ? std::max(round_up(ceil_div(rows, 4), 512), leaf_width) : largest_width;
}

/// Narrow tiles take long to simulate, and win only if wider ones hardly fit.
std::optional<Plan> plan_for_gpus(const Workload& workload, const Machine& machine, const Choices& choices) {
    Trial best{{.gemm = choices.gemm == Gemm::automatic && is_thin_solve(workload.shape) ? Gemm::native
                                                                                         : choices.gemm,
                .streams = most_streams,
                .cpu_share = choices.cpu_share.value_or(0),
                .pinned = choices.pinned.value_or(false)}};
    int widths_since_best = 0;
    for (const Index width :
         widths_for(workload.shape, choices,
                    {largest_width, 14336, 12288, 10240, 8192, 7168, 6144, 5120, 4096, 3584, 3072, 2560,
                     2048,          1792,  1536,  1280,  1024, 768,  512,  256,  128,  32,   8})) {
        if (!choices.width && width > widest_on_gpus(workload)) {
            continue;
        }
        const Index tiles = workload.shape.tiles(width);
        if (best.plan && (widths_since_best >= (tiles > 100 ? 2 : 5) || tiles > most_simulated_tiles)) {
            break;
        }
        Candidate first = best.candidate;
        first.width = width;
        Trial trial = best_from(first, best.seconds, workload, machine, choices);
        // While a GPU holds only a few tiles, their count matters more than their width.
        widths_since_best += !trial.plan                      ? 0
                             : holds_all(*trial.plan)         ? 2
                             : trial.plan->gpus[0].slots >= 5 ? 1
                                                              : 0;
        // Narrower tiles have costs that the simulation leaves out, so they must win clearly.
        if (trial.seconds < 0.99 * best.seconds) {
            best = std::move(trial);
            widths_since_best = 0;
        }
    }
    return best.plan;
}

/// The fewest MiB at which `fits` holds.
Index smallest_mib(const std::function<bool(Index bytes)>& fits) {
    Index low = 0;
    Index high = Index{1} << 30;
    while (high - low > 1) {
        const Index middle = (low + high) / 2;
        (fits(middle * mib) ? high : low) = middle;
    }
    return high;
}

[[noreturn]] void refuse(const Workload& workload, const Machine& machine, const Choices& choices) {
    const Index width = widths_for(workload.shape, choices, {narrowest_width})[0];
    const auto fits = [&](Index host_memory, Index gpu_memory) {
        Machine other = machine;
        other.host_memory = host_memory;
        std::ranges::for_each(other.gpus, [&](Gpu& gpu) { gpu.memory = gpu_memory; });
        return fit(workload, other, leanest(width, choices, false)) ||
               fit(workload, other, leanest(width, choices, true));
    };
    constexpr Index plenty = Index{1} << 60;
    const std::string tiles = choices.width ? fmt::format(" with tiles of {} columns", *choices.width) : "";
    if (!fits(machine.host_memory, plenty)) {
        fail<ResourceError>(
            "{} of host memory is too little for this job{}: the smallest budget that works is "
            "--host-memory {}M",
            format_bytes(machine.host_memory), tiles,
            smallest_mib([&](Index bytes) { return fits(bytes, plenty); }));
    }
    fail<ResourceError>("{} of GPU memory is too little for this job{}: the smallest budget that works is "
                        "--gpu-memory {}M, or use --gpus 0",
                        format_bytes(std::ranges::min(machine.gpus, {}, &Gpu::memory).memory), tiles,
                        smallest_mib([&](Index bytes) { return fits(machine.host_memory, bytes); }));
}

} // namespace

Plan make_plan(const Workload& workload, const Machine& machine, const Choices& choices) {
    if (choices.width && workload.shape.tiles(*choices.width) > most_tiles) {
        fail<InputError>("a tile width of {} makes more than {} tiles: use at least {}", *choices.width,
                         most_tiles, ceil_div(workload.shape.columns(), most_tiles - 2));
    }
    auto plan = machine.gpus.empty() ? plan_for_cpus(workload, machine, choices)
                                     : plan_for_gpus(workload, machine, choices);
    if (!plan) {
        refuse(workload, machine, choices);
    }
    return std::move(*plan);
}

} // namespace tileinv
