#pragma once

#include "runtime/task.hpp"
#include "tiles/parallel.hpp"

#include <mutex>

namespace tileinv {

/// StarPU's lifetime and its workers. A process has one, shared by the jobs and Runtimes that are alive.
class Engine {
public:
    static std::shared_ptr<Engine> shared();
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    ~Engine();

    /// Jobs take turns, since each plans for the whole machine. The other calls need the turn.
    std::unique_lock<std::mutex> take_turn() { return std::unique_lock(turn_); }

    /// Whether this process was forked while StarPU ran. It has none of the workers and cannot start others,
    /// so its tasks run on the calling thread, and on no GPU.
    static bool is_inherited();

    /// The CUDA devices, unless stand-ins were given.
    Accelerators accelerators() const;
    void use_stand_ins(Accelerators stand_ins);

    /// Makes sure that StarPU runs, paused, with at least these workers. Returns how many CPUs it has.
    int start(int cpus, const Accelerators& gpus);
    bool started() const { return !workers_.empty(); }
    const Accelerators& started_gpus() const { return gpus_; }
    bool drives_gpus() const { return !gpus_.empty(); }
    /// StarPU's workers for a lane of the host, or of one of the GPUs that were started.
    const std::vector<int>& workers(Lane lane, const Accelerator* gpu) const;

private:
    void stop();

    std::shared_ptr<void> threads_ = keep_threads();
    std::mutex turn_;
    Accelerators stand_ins_;
    Accelerators gpus_;
    int cpus_ = 0;
    /// For the host, then each GPU.
    std::vector<std::array<std::vector<int>, lane_count>> workers_;
};

} // namespace tileinv
