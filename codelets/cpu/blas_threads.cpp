#include "codelets/cpu/blas_threads.hpp"

#include "codelets/cpu/openblas.hpp"
#include "tiles/headroom.hpp"

#include <cblas.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <vector>

namespace tileinv {

namespace {

template <class Function>
Function* optional_routine(const char* name) {
    return reinterpret_cast<Function*>(openblas_symbol(name));
}

/// That of the OpenMP runtime which OpenBLAS uses, if it uses one.
struct OpenMp {
    int (*count)() = optional_routine<int()>("omp_get_max_threads");
    void (*set_count)(int) = optional_routine<void(int)>("omp_set_num_threads");
    bool is_used = TILEINV_OPENBLAS(openblas_get_parallel)() == OPENBLAS_OPENMP && set_count != nullptr;
    pid_t process = getpid();

    static const OpenMp& get() {
        static const OpenMp instance;
        return instance;
    }
};

struct State {
    std::mutex mutex;
    int callers = 0; ///< of all BlasThreads that live
    int found = 0;
    std::atomic<int> count = 0; ///< 0 while none lives
    int largest_team = 1;
    int spare_buffers = 0;

    static State& get() {
        static State instance;
        return instance;
    }

    /// OpenBLAS keeps the buffers that it has once mapped, and tries for ever to map one that does not fit.
    void map_buffers(int wanted) {
        if (wanted <= spare_buffers || !address_space_left()) {
            return;
        }
        constexpr Index margin = Index{32} << 20;
        require_address_space((wanted - spare_buffers) * blas_buffer_bytes + margin, "OpenBLAS's buffers");
        auto* const take = optional_routine<void*(int)>("blas_memory_alloc");
        auto* const give_back = optional_routine<void(void*)>("blas_memory_free");
        std::vector<std::unique_ptr<void, void (*)(void*)>> held;
        while (take != nullptr && give_back != nullptr && std::ssize(held) < wanted) {
            held.emplace_back(take(0), give_back);
        }
        spare_buffers = wanted;
    }

    /// OpenBLAS's own threads stay once they have started, each with a buffer.
    void set(int team, int all_callers) {
        // GNU's OpenMP waits for ever for the threads that a forked child's parent had.
        team = OpenMp::get().is_used && OpenMp::get().process != getpid() ? 1 : team;
        const int fresh = std::max(team - largest_team, 0);
        map_buffers(all_callers + fresh);
        const auto room = fresh > 0 ? room_for_threads(fresh) : std::unique_lock<std::mutex>();
        largest_team += fresh;
        spare_buffers = std::max(spare_buffers - fresh, 0);
        apply(team);
        count = team;
    }

    /// OpenBLAS passes the count on to OpenMP, where it would outlast the job on this thread.
    static void apply(int team) {
        const OpenMp& openmp = OpenMp::get();
        const int own = openmp.is_used ? openmp.count() : 0;
        TILEINV_OPENBLAS(openblas_set_num_threads)(team);
        if (openmp.is_used) {
            openmp.set_count(own);
        }
    }
};

} // namespace

BlasThreads::BlasThreads(int count, bool modest, int callers) : callers_(callers) {
    State& state = State::get();
    const std::lock_guard lock(state.mutex);
    if (state.callers == 0) {
        state.found = TILEINV_OPENBLAS(openblas_get_num_threads)();
        state.largest_team = std::max(state.largest_team, state.found);
    }
    if (state.callers == 0 || !modest) {
        state.set(modest ? std::min(count, state.found) : count, state.callers + callers);
    } else {
        state.map_buffers(state.callers + callers);
    }
    state.callers += callers;
}

BlasThreads::~BlasThreads() {
    State& state = State::get();
    const std::lock_guard lock(state.mutex);
    state.callers -= callers_;
    if (state.callers == 0) {
        State::apply(state.found);
        state.count = 0;
    }
}

BlasTeam::BlasTeam() {
    if (const OpenMp& openmp = OpenMp::get(); openmp.is_used) {
        found_ = openmp.count();
        openmp.set_count(std::max(State::get().count.load(), 1));
    }
}

BlasTeam::~BlasTeam() {
    if (found_ > 0) {
        OpenMp::get().set_count(found_);
    }
}

} // namespace tileinv
