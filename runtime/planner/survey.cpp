#include "runtime/planner/survey.hpp"

#include "codelets/cpu/cpu_blas.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/planner/fit.hpp"
#include "runtime/planner/simulation.hpp"
#include "tiles/buffer.hpp"
#include "tiles/stopwatch.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Reduction = Ranks::Reduction;

constexpr Index plenty = Index{1} << 60;
/// What the libraries take beside the budget, with a CUDA context.
constexpr Index fixed_host_bytes = Index{768} << 20;
/// Another GPU only pays for its start if it gets this many columns.
constexpr Index columns_a_gpu = 8192;
/// A core with fewer mostly waits for the others.
constexpr Index columns_a_core = 256;

double measure_core(Scalar type) {
    constexpr Index n = 192;
    const BlasThreads one(1);
    const Buffer buffer(n, 2 * n, type);
    fill_zero(buffer.block());
    const Block a = buffer.block().columns_in({0, n});
    const auto blas = make_cpu_blas();
    double best = INFINITY;
    for (int run = 0; run < 4; ++run) {
        const Stopwatch watch;
        blas->gemm(1, Op::none, a, Op::none, a, 1, buffer.block().columns_in({n, 2 * n}));
        best = std::min(best, watch.seconds());
    }
    return product_flops(n, n, n) * flop_weight(type) / best;
}

double core_flops(Scalar type) {
    static std::array<double, 4> measured{}; // under the engine's turn
    double& flops = measured.at(static_cast<std::size_t>(type));
    flops = flops > 0 ? flops : measure_core(type);
    return flops;
}

Index bytes_or(const std::optional<std::uint64_t>& option, Index otherwise) {
    return option ? static_cast<Index>(std::min<std::uint64_t>(*option, plenty)) : otherwise;
}

Index host_budget(const Request& request) {
    const Index available = available_memory() - request.ram_file_bytes;
    const Index usable = std::max(available - available / 25 - fixed_host_bytes, available / 4);
    return bytes_or(request.options.host_memory, std::max<Index>(usable, 0)) /
           request.ranks.sharers(node_key()).count;
}

/// Ranks that see the same cards take turns through them, and share one if there are too few.
void survey_gpus(PlannedMachine& planned, const Workload& workload, const Request& request,
                 const Engine& engine) {
    const Options& options = request.options;
    Ranks& ranks = request.ranks;
    const Accelerators visible = engine.accelerators();
    const int count = static_cast<int>(visible.size());
    std::uint64_t key = 0;
    ranks.together([&] {
        for (const auto& gpu : ranks.count > 1 ? visible : Accelerators{}) {
            key += gpu->identity();
        }
    });
    const Ranks::Sharers sharers = ranks.sharers(key);
    for (int index = count > 0 ? sharers.index % count : 0; index < count; index += sharers.count) {
        planned.gpus.push_back(visible[index]);
    }
    const Index available = ranks.reduced(Reduction::min, std::ssize(planned.gpus));
    if (request.imagined_ranks > 0 && options.gpus > available) {
        Gpu assumed = planned.machine.profile.gpu;
        assumed.memory = bytes_or(options.gpu_memory, assumed.memory);
        planned.machine.gpus.assign(*options.gpus, assumed);
        planned.warning = "the GPUs asked for are not here: this assumes H100s";
        return;
    }
    require_gpus(options, available);
    const Index worthwhile = ceil_div(workload.shape.widest(), columns_a_gpu * ranks.count);
    planned.gpus.resize(options.gpus ? *options.gpus : std::min(available, worthwhile));
    for (const auto& accelerator : planned.gpus) {
        Gpu gpu;
        ranks.together(
            [&] { gpu = accelerator->survey(workload.shape.type, bytes_or(options.gpu_memory, plenty)); });
        const Index on_card = ceil_div(sharers.count, count);
        gpu.memory = ranks.reduced(Reduction::min, gpu.memory / on_card);
        for (double* rate :
             {&gpu.rates.flops, &gpu.rates.int8_ops, &gpu.rates.memory_bytes, &gpu.link_bytes}) {
            *rate = ranks.reduced(Reduction::min, *rate / static_cast<double>(on_card));
        }
        planned.machine.gpus.push_back(gpu);
    }
}

/// `cpu` has the host's part of the machine.
PlannedMachine place_on_gpus_if_possible(PlannedMachine cpu, const Workload& workload, const Request& request,
                                         const Engine& engine) {
    const Options& options = request.options;
    PlannedMachine gpu = cpu;
    gpu.machine.started = request.ranks.count == 1 && engine.drives_gpus();
    try {
        survey_gpus(gpu, workload, request, engine);
        if (!gpu.machine.gpus.empty()) {
            gpu.plan = make_plan(workload, gpu.machine, choices_of(options));
            return gpu;
        }
    } catch (const ResourceError& error) {
        if (options.gpus || options.gpu_memory) {
            throw;
        }
        cpu.warning = fmt::format("this runs on the CPU, because {}", error.what());
    }
    cpu.plan = make_plan(workload, cpu.machine, choices_of(options));
    return cpu;
}

} // namespace

void require_gpus(const Options& options, Index available) {
    if (options.gpus.value_or(0) > available) {
        fail<ResourceError>("--gpus {} was asked for, but {} can be used here: check nvidia-smi and "
                            "CUDA_VISIBLE_DEVICES, and that tileinv was built with CUDA",
                            options.gpus.value_or(0), available);
    }
}

Choices choices_of(const Options& options) { return {options.tile_width, options.cpu_share, options.gemm}; }

bool is_tiny(const Workload& workload, const Request& request) {
    const Options& options = request.options;
    return workload.flops < 3e8 &&
           workload.bytes_in(Workload::Home::own) < size_of(workload.shape.type) << 20 &&
           options.gpus.value_or(0) == 0 && !options.cpus && request.ranks.count == 1 &&
           request.imagined_ranks == 0 && !options.tile_width && !options.host_memory && !workload.checkpoint;
}

PlannedMachine place(const Workload& workload, const Request& request, Engine* engine) {
    const Options& options = request.options;
    const Choices choices = choices_of(options);
    Ranks& ranks = request.ranks;
    PlannedMachine cpu{.machine = {.cpus = request.cpus, .host_memory = plenty}};
    if (engine == nullptr) {
        cpu.plan = make_plan(workload, cpu.machine, choices);
        return cpu;
    }
    // Every rank must arrive at the same plan.
    cpu.machine.cpu_flops = ranks.reduced(Reduction::min, core_flops(workload.shape.type));
    cpu.machine.host_memory = ranks.reduced(Reduction::min, host_budget(request));
    cpu.machine.ranks = std::max(ranks.count, request.imagined_ranks);
    cpu.machine.started = ranks.count == 1 && engine->started();
    if (workload.reader_bytes > std::max(cpu.machine.host_memory / 10 * 9, Index{1} << 20)) {
        fail<ResourceError>(
            "a compressed chunk of the input needs {} to read, and the host budget is {}: make the "
            "chunks smaller with h5repack -l CHUNK=128x128 IN OUT, or raise --host-memory",
            format_bytes(workload.reader_bytes), format_bytes(cpu.machine.host_memory));
    }

    const bool gpus_started = ranks.count == 1 && engine->drives_gpus();
    const Index busy_cores =
        std::min(Index{cpu.machine.cpus} * cpu.machine.ranks, 1 + workload.shape.widest() / columns_a_core);
    const Profile& profile = cpu.machine.profile;
    const double cpu_seconds =
        workload.flops / (profile.cpu_job_share * cpu.machine.cpu_flops * static_cast<double>(busy_cores));
    // Factors that are only read would cross the link for few flops each.
    const double link_seconds = workload.shape.kind == Shape::Kind::substituting
                                    ? static_cast<double>(workload.shape.bytes()) /
                                          (profile.staged_link_share * profile.gpu.link_bytes)
                                    : 0;
    const double least_gpu_seconds =
        link_seconds + (gpus_started ? profile.gpu_reopen_seconds : profile.gpu_start_seconds);
    if (options.gpus ? *options.gpus == 0 : cpu_seconds <= least_gpu_seconds) {
        cpu.plan = make_plan(workload, cpu.machine, choices);
        return cpu;
    }
    // One rank's resident tiles lie side by side, whatever their width.
    const Index width = std::min(choices.width.value_or(leaf_width), workload.shape.widest());
    const auto first = request.may_be_incomplete && !gpus_started && ranks.count == 1
                           ? fit(workload, cpu.machine, {.width = width})
                           : std::nullopt;
    if (!first || !first->resident || first->stores) {
        return place_on_gpus_if_possible(cpu, workload, request, *engine);
    }
    Workload settled = workload;
    settled.holding = Workload::Holding::settled;
    return {.machine = cpu.machine, .plan = *first, .complete = [=] {
                return place_on_gpus_if_possible(cpu, settled, request, *engine);
            }};
}

} // namespace tileinv
