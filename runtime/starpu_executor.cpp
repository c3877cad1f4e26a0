#include "runtime/starpu_executor.hpp"

#include "codelets/cpu/blas_threads.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/polling_executor.hpp"

#include <starpu.h>

#include <atomic>
#include <condition_variable>
#include <map>

namespace tileinv {

namespace {

/// Tasks that may be submitted and not yet run. It bounds StarPU's memory, and is far more than the plan
/// needs for transfers to run ahead.
constexpr Index window = 8192;
constexpr std::chrono::milliseconds poll_interval{100};

class StarpuExecutor final : public Executor {
public:
    explicit StarpuExecutor(StarpuRun run) : run_(std::move(run)) {
        // The plan places the data, so StarPU sees slots only as void handles that order the tasks.
        starpu_codelet_init(&codelet_);
        codelet_.nbuffers = STARPU_VARIABLE_NBUFFERS;
        codelet_.specific_nodes = 1;
        std::ranges::fill(codelet_.nodes, STARPU_MAIN_RAM);
        codelet_.cpu_funcs[0] = execute;
        starpu_resume();
    }

    ~StarpuExecutor() override {
        failed_ = true;
        starpu_task_wait_for_all();
        for (starpu_data_handle_t handle : handles_) {
            if (handle != nullptr) {
                starpu_data_unregister_no_coherency(handle);
            }
        }
        starpu_pause();
    }

    void submit(Task task) override {
        wait_until(window);
        if (failed_ && !run_.has_peers) {
            finish();
        }
        Crew& crew = crew_for(task);
        starpu_task* submitted = starpu_task_create();
        submitted->cl = &codelet_;
        submitted->name = task.name;
        submitted->priority = -static_cast<int>(std::min<Index>(submitted_++, INT_MAX));
        submitted->workerids = crew.mask.data();
        submitted->workerids_len = crew.mask.size();
        for (const Use& use : task.uses) {
            if (use.token >= 0) {
                submitted->handles[submitted->nbuffers] = handle_of(use.token);
                submitted->modes[submitted->nbuffers++] = use.writes ? STARPU_RW : STARPU_R;
            }
        }
        submitted->cl_arg = new Submitted{this, &crew, std::move(task)};
        ++unfinished_;
        if (starpu_task_submit(submitted) != 0) {
            throw std::logic_error("StarPU has no worker for a task");
        }
    }

    Totals finish() override {
        wait_until(0);
        const std::lock_guard lock(mutex_);
        if (failure_) {
            std::rethrow_exception(failure_);
        }
        return totals_;
    }

    bool failed() const override { return failed_; }

private:
    /// The workers that may run a lane's tasks.
    struct Crew {
        std::vector<int> workers;
        std::array<std::uint32_t, (STARPU_NMAXWORKERS + 31) / 32> mask{};
    };

    struct Submitted {
        StarpuExecutor* executor;
        const Crew* crew;
        Task task;
    };

    Crew& crew_for(const Task& task) {
        Crew& crew = crews_[{task.lane, task.device}];
        if (crew.workers.empty()) {
            crew.workers =
                run_.engine.workers(task.lane, task.device == host ? nullptr : run_.gpus[task.device].get());
            crew.workers.resize(std::min<Index>(std::ssize(crew.workers),
                                                task.device == host ? run_.cpu_workers : run_.streams));
            for (const int worker : crew.workers) {
                crew.mask.at(worker / 32) |= 1U << worker % 32;
            }
        }
        return crew;
    }

    starpu_data_handle_t handle_of(Token token) {
        handles_.resize(std::max(std::ssize(handles_), token + 1));
        if (handles_[token] == nullptr) {
            starpu_void_data_register(&handles_[token]);
        }
        return handles_[token];
    }

    static void execute(void** /*buffers*/, void* argument) {
        const std::unique_ptr<Submitted> submitted(static_cast<Submitted*>(argument));
        const std::vector<int>& crew = submitted->crew->workers;
        const auto index = static_cast<int>(std::ranges::find(crew, starpu_worker_get_id()) - crew.begin());
        submitted->executor->run(submitted->task, index);
    }

    void run(const Task& task, Worker worker) {
        flops_done_ += task.work.flops / 2;
        if (!failed_ || task.lane == Lane::send || task.lane == Lane::receive) {
            attempt([&] {
                const double start = run_.trace != nullptr ? run_.trace->now() : 0;
                task.body(worker);
                if (run_.trace != nullptr) {
                    run_.trace->add(task, worker, start);
                }
            });
        }
        flops_done_ += task.work.flops / 2;
        const std::lock_guard lock(mutex_);
        if (!failed_) {
            totals_.add(task);
        }
        if (--unfinished_ == wanted_) {
            progressed_.notify_one();
        }
    }

    template <class Work>
    void attempt(const Work& work) {
        try {
            work();
        } catch (...) {
            const std::lock_guard lock(mutex_);
            failure_ = failure_ ? failure_ : std::current_exception();
            failed_ = true;
        }
    }

    /// Returns with at most `most` tasks unfinished, polling meanwhile.
    void wait_until(Index most) {
        for (bool waiting = unfinished_ > most; waiting || since_poll_.seconds() > 0.1;) {
            std::unique_lock lock(mutex_);
            wanted_ = most * 3 / 4;
            waiting =
                waiting && !progressed_.wait_for(lock, poll_interval, [&] { return unfinished_ <= wanted_; });
            lock.unlock();
            since_poll_.lap();
            if (!failed_) {
                attempt([&] { run_.poll(flops_done_); });
            }
        }
    }

    StarpuRun run_;
    starpu_codelet codelet_{};
    std::map<std::pair<Lane, int>, Crew> crews_;
    std::vector<starpu_data_handle_t> handles_;
    Stopwatch since_poll_;
    Index submitted_ = 0;

    std::mutex mutex_;
    std::condition_variable progressed_;
    std::atomic<Index> unfinished_ = 0;
    std::atomic<double> flops_done_ = 0; ///< a running task counts half
    Index wanted_ = 0;
    std::atomic<bool> failed_ = false;
    std::exception_ptr failure_;
    Totals totals_;
};

} // namespace

std::unique_ptr<Executor> make_starpu_executor(StarpuRun run) {
    if (Engine::is_inherited()) {
        // The cores share each task, in place of the workers that would each have had one.
        const auto team = run.cpu_workers > 1
                              ? std::make_shared<BlasThreads>(std::min(run.cpu_workers, usable_cpus()))
                              : nullptr;
        return std::make_unique<PollingExecutor>([team, poll = run.poll](double flops) { poll(flops); });
    }
    return std::make_unique<StarpuExecutor>(std::move(run));
}

} // namespace tileinv
