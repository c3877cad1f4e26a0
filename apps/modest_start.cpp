#include "modest_start.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <array>

namespace tileinv::cli {

namespace {

using Mask = std::array<cpu_set_t, 4>;

Mask all_cores;           // NOLINT(*-non-const-global-variables): nothing else exists this early
bool is_confined = false; // NOLINT(*-non-const-global-variables)

bool is_below(decltype(RLIMIT_AS) resource, rlim_t bound) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < bound;
}

void confine(int /*argc*/, char** /*argv*/, char** /*environment*/) {
    constexpr rlim_t ample_threads = 4097; // more than login nodes commonly allow
    const bool is_limited = is_below(RLIMIT_AS, RLIM_INFINITY) || is_below(RLIMIT_DATA, RLIM_INFINITY) ||
                            is_below(RLIMIT_NPROC, ample_threads);
    if (is_limited && sched_getaffinity(0, sizeof(Mask), all_cores.data()) == 0) {
        Mask one{};
        CPU_SET_S(sched_getcpu(), sizeof(Mask), one.data());
        is_confined = sched_setaffinity(0, sizeof(Mask), one.data()) == 0;
    }
}

// This section runs ahead of every library's constructors. The environment cannot be changed yet.
[[gnu::used, gnu::section(".preinit_array")]] void (*const run_first)(int, char**, char**) = confine;

} // namespace

void end_modest_start() {
    if (is_confined) {
        sched_setaffinity(0, sizeof(Mask), all_cores.data());
    }
}

} // namespace tileinv::cli
