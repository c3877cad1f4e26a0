#include "runtime/plan.hpp"

#include "runtime/fit.hpp"
#include "runtime/simulation.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

constexpr Index mib = Index{1} << 20;
constexpr Index narrowest_width = 8;

/// Widths to try, widest first. Each is evened out so that the last tile is no sliver.
std::vector<Index> widths_for(const Shape& shape, const Choices& choices,
                              std::initializer_list<Index> wanted) {
    const Index columns = shape.operands[0].columns;
    if (choices.width) {
        return {std::min(*choices.width, shape.widest())};
    }
    std::vector<Index> widths;
    for (const Index width : wanted) {
        const Index unit = std::clamp<Index>(width / 8, narrowest_width, 128);
        const Index even =
            std::min(round_up(ceil_div(columns, ceil_div(columns, width)), unit), shape.widest());
        const Index allowed = std::max(width >= 8 * columns ? std::min(width, shape.widest()) : even,
                                       ceil_div(shape.columns(), most_tiles - 2));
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
    const double start_up_flops = machine.started ? 3e8 : 4e9;
    if (one_tile && machine.ranks == 1 && !workload.checkpoint &&
        workload.flops < start_up_flops * machine.cpus) {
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
        if (busy || (plan && width <= 96 && (plan->resident || plan->host_slots >= 12))) {
            break;
        }
    }
    return best;
}

std::vector<Candidate> gpu_candidates(const Machine& machine, const Choices& choices, const Shape& shape,
                                      Index width) {
    const GemmRates& rates = machine.gpus[0].rates;
    std::vector<Gemm> gemms{choices.gemm == Gemm::int8 ? Gemm::int8 : Gemm::native};
    if (choices.gemm == Gemm::automatic && rates.int8_is_faster(shape.height(), width, width, shape.type)) {
        gemms.push_back(Gemm::automatic);
    }
    std::vector<double> shares{choices.cpu_share.value_or(0)};
    const double cpu_flops = machine.cpu_flops * machine.cpus;
    const double fair = cpu_flops / (cpu_flops + rates.flops * static_cast<double>(machine.gpus.size()));
    if (!choices.cpu_share && fair > 0.05) {
        shares.insert(shares.end(), {0.4 * fair, 0.8 * fair});
    }
    std::vector<Candidate> candidates;
    for (const Gemm gemm : gemms) {
        for (const double share : shares) {
            for (const int streams : {most_streams, 1}) {
                for (const bool long_batches : {false, true}) {
                    candidates.push_back({width, gemm, streams, share, false, long_batches});
                }
            }
        }
    }
    return candidates;
}

/// Simulates each candidate. Narrow tiles take long to simulate, and win only if wider ones hardly fit.
std::optional<Plan> plan_for_gpus(const Workload& workload, const Machine& machine, const Choices& choices) {
    std::optional<Plan> best;
    double best_seconds = INFINITY;
    int widths_since_best = 0;
    for (const Index width :
         widths_for(workload.shape, choices,
                    {16384, 12288, 8192, 6144, 4096, 3072, 2048, 1536, 1024, 768, 512, 256, 128, 32, 8})) {
        if (best && (++widths_since_best > (workload.shape.tiles(width) > 100 ? 1 : 3) ||
                     workload.shape.tiles(width) > 2048)) {
            break;
        }
        for (const Candidate& candidate : gpu_candidates(machine, choices, workload.shape, width)) {
            auto plan = fit(workload, machine, candidate);
            if (!plan || (candidate.long_batches && plan->resident)) {
                continue;
            }
            if (workload.shape.tiles(width) > 2048) {
                return plan;
            }
            const double seconds = simulate(workload, machine, *plan).seconds;
            // Narrower tiles have costs that the simulation leaves out, so they must win clearly.
            if (seconds < (best && best->width == width ? 1 : 0.98) * best_seconds) {
                best = plan;
                best_seconds = seconds;
                widths_since_best = 0;
            }
        }
    }
    return best;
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
    const Candidate leanest{.width = widths_for(workload.shape, choices, {narrowest_width})[0],
                            .gemm = choices.gemm == Gemm::int8 ? Gemm::int8 : Gemm::native,
                            .cpu_share = choices.cpu_share.value_or(0)};
    const auto fits = [&](Index host_memory, Index gpu_memory) {
        Machine other = machine;
        other.host_memory = host_memory;
        std::ranges::for_each(other.gpus, [&](Gpu& gpu) { gpu.memory = gpu_memory; });
        return fit(workload, other, leanest).has_value();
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
