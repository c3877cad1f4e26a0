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

/// Ranks that see the same cards take turns through them, and share one if there are too few.
void survey_gpus(PlannedMachine& planned, const Workload& workload, const Request& request,
                 const Engine& engine) {
    const Options& options = request.options;
    Ranks& ranks = request.ranks;
    const Accelerators visible = engine.accelerators();
    std::uint64_t key = 0;
    ranks.together([&] {
        for (const auto& gpu : ranks.count > 1 ? visible : Accelerators{}) {
            key += gpu->identity();
        }
    });
    const Ranks::Sharers sharers = ranks.sharers(key);
    const int count = static_cast<int>(visible.size());
    Accelerators own;
    for (int index = count > 0 ? sharers.index % count : 0; index < count; index += sharers.count) {
        if (workload.card == nullptr || workload.card == visible[index].get()) {
            own.push_back(visible[index]);
        }
    }
    if (request.imagined_ranks > 0 && options.gpus > std::ssize(own)) {
        Gpu assumed = planned.machine.profile.gpu;
        assumed.memory = bytes_or(options.gpu_memory, assumed.memory);
        planned.machine.gpus.assign(*options.gpus, assumed);
        planned.warning = "the GPUs asked for are not here: this assumes H100s";
        return;
    }
    const Index worthwhile = ceil_div(workload.shape.widest(), columns_a_gpu * ranks.count);
    const GpuChoice choice =
        choose_gpus(own, options.gpus.value_or(worthwhile), workload.shape.type, options);
    const Index available = ranks.reduced(Reduction::min, std::ssize(choice.surveys));
    choice.require(workload.card != nullptr ? Options{.gpus = 1} : options, available);
    if (!choice.troubles.empty()) {
        planned.warning =
            fmt::format("{} {}, because {}", without_gpu_notice,
                        available == 0 ? "the CPU" : "the other GPUs", fmt::join(choice.troubles, "; "));
    }
    planned.gpus.assign(choice.accelerators.begin(), choice.accelerators.begin() + available);
    for (Gpu gpu : std::span(choice.surveys).first(available)) {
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
        cpu.warning = gpu.warning;
    } catch (const ResourceError& error) {
        if (options.gpus || options.gpu_memory || workload.card != nullptr) {
            throw;
        }
        cpu.warning = fmt::format("{} the CPU, because {}", without_gpu_notice, error.what());
    }
    cpu.plan = make_plan(workload, cpu.machine, choices_of(options));
    return cpu;
}

} // namespace

std::vector<std::string> describe_gpus() {
    const CudaDriver driver = describe_cuda_driver();
    std::vector<std::string> lines{driver.trouble.empty() ? driver.versions : driver.trouble};
    const std::shared_ptr<Engine> engine = Engine::shared();
    const auto turn = engine->take_turn();
    for (const auto& gpu : engine->accelerators()) {
        const GpuChoice choice = choose_gpus({gpu}, 1, Scalar::float64, {});
        lines.push_back(choice.surveys.empty() ? "skipped: " + choice.troubles.at(0)
                                               : fmt::format("{}: {} free of {}", gpu->name(),
                                                             format_bytes(choice.surveys[0].memory),
                                                             format_bytes(gpu->total_memory())));
    }
    return lines;
}

Index host_budget(const Options& options, Index ram_file_bytes) {
    if (options.host_memory) {
        return bytes_or(options.host_memory, 0);
    }
    const Index available = available_memory() - ram_file_bytes;
    return std::max({available - available / 25 - fixed_host_bytes, available / 4, Index{0}});
}

Choices choices_of(const Options& options) { return {options.tile_width, options.cpu_share, options.gemm}; }

bool is_tiny(const Workload& workload, const Request& request) {
    const Options& options = request.options;
    return workload.flops < 3e8 && workload.card == nullptr &&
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
    cpu.machine.host_memory = ranks.reduced(Reduction::min, host_budget(options, request.ram_file_bytes) /
                                                                ranks.sharers(node_key()).count);
    cpu.machine.ranks = std::max(ranks.count, request.imagined_ranks);
    cpu.machine.started = ranks.count == 1 && engine->started();
    if (workload.reader_bytes > std::max(cpu.machine.host_memory / 10 * 9, Index{1} << 20)) {
        fail<ResourceError>(
            "a compressed chunk of the input needs {} to read, and the host budget is {}: make the "
            "chunks smaller with h5repack -l CHUNK=128x128 IN OUT, or raise --host-memory",
            format_bytes(workload.reader_bytes), format_bytes(cpu.machine.host_memory));
    }

    if (workload.card != nullptr) {
        return place_on_gpus_if_possible(cpu, workload, request, *engine);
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
