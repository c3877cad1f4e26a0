#include "runtime/engine.hpp"

#include "runtime/starpu_start.hpp"
#include "tiles/text.hpp"

#include <starpu.h>
#include <unistd.h>

#include <atomic>
#include <future>

namespace tileinv {

namespace {

constexpr int workers_a_gpu = most_streams + 2;
constexpr std::array host_lanes{Lane::read, Lane::write, Lane::check, Lane::send, Lane::receive};

std::atomic<pid_t> starpu_process; // NOLINT(*-non-const-global-variables): 0 while StarPU is stopped

/// StarPU is global, so one engine must have stopped before the next starts.
std::mutex& lifetime() {
    static auto* const mutex = new std::mutex; // outlives Runtimes with static storage
    return *mutex;
}

} // namespace

std::shared_ptr<Engine> Engine::shared() {
    static Engine* engine = nullptr;
    static int users = 0;
    const std::lock_guard lock(lifetime());
    if (engine == nullptr) {
        engine = new Engine;
    }
    ++users;
    return {engine, [](Engine* /*released*/) {
                const std::lock_guard last(lifetime());
                if (--users == 0 && !is_inherited()) {
                    delete std::exchange(engine, nullptr);
                }
            }};
}

Engine::~Engine() { stop(); }

bool Engine::is_inherited() {
    const pid_t process = starpu_process;
    return process != 0 && process != getpid();
}

Accelerators Engine::accelerators() const {
    return is_inherited() ? Accelerators{} : stand_ins_.empty() ? find_cuda_devices() : stand_ins_;
}

void Engine::use_stand_ins(Accelerators stand_ins) {
    stop();
    stand_ins_ = std::move(stand_ins);
}

int Engine::start(int cpus, const Accelerators& gpus) {
    if (is_inherited()) {
        return cpus;
    }
    const auto other_workers = static_cast<int>(host_lanes.size() + workers_a_gpu * gpus.size());
    cpus = std::min(cpus, STARPU_MAXCPUS - other_workers);
    if (cpus < 1) {
        fail<ResourceError>("this StarPU allows only {} CPU workers: rebuild it with --enable-maxcpus",
                            STARPU_MAXCPUS);
    }
    if (started() && cpus <= cpus_ &&
        std::ranges::all_of(gpus, [&](const auto& gpu) { return std::ranges::count(gpus_, gpu) > 0; })) {
        return cpus;
    }
    stop();
    // StarPU selects a device on the thread that starts it, if it was built with CUDA.
    std::async(std::launch::async, start_starpu, cpus + other_workers).get();
    starpu_process = getpid();
    starpu_pause();
    cpus_ = cpus;
    gpus_ = gpus;

    int next_worker = 0;
    const auto assign = [&](Lane lane, int count) {
        std::generate_n(std::back_inserter(workers_.back().at(static_cast<std::size_t>(lane))), count,
                        [&] { return next_worker++; });
    };
    workers_.emplace_back();
    assign(Lane::compute, cpus);
    for (const Lane lane : host_lanes) {
        assign(lane, 1);
    }
    for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
        workers_.emplace_back();
        assign(Lane::compute, most_streams);
        assign(Lane::upload, 1);
        assign(Lane::download, 1);
    }
    return cpus;
}

void Engine::stop() {
    if (!started() || is_inherited()) {
        return;
    }
    for (const auto& gpu : gpus_) {
        gpu->leave_workers();
    }
    starpu_resume();
    std::async(std::launch::async | std::launch::deferred, starpu_shutdown)
        .get(); // here, if no thread starts
    starpu_process = 0;
    workers_.clear();
    gpus_.clear();
}

const std::vector<int>& Engine::workers(Lane lane, const Accelerator* gpu) const {
    const auto found = std::ranges::find(gpus_, gpu, &std::shared_ptr<Accelerator>::get);
    return workers_.at(gpu == nullptr ? 0 : 1 + (found - gpus_.begin())).at(static_cast<std::size_t>(lane));
}

} // namespace tileinv
