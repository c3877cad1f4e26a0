#include "runtime/host_limits.hpp"

#include "codelets/cpu/blas_threads.hpp"
#include "tiles/checksum.hpp"
#include "tiles/headroom.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <optional>

namespace tileinv {

namespace {

namespace fs = std::filesystem;

constexpr Index unlimited = std::numeric_limits<Index>::max();

/// The file's first number, or the one after the word `key`.
std::optional<Index> number_in(const fs::path& path, std::string_view key = {}) {
    std::ifstream file(path);
    for (std::string word; !key.empty() && file >> word && word != key;) {
    }
    Index value = 0;
    return file >> value ? std::optional(value) : std::nullopt;
}

std::optional<Index> positive_variable(const char* name) {
    const char* text = std::getenv(name);
    const Index value = text != nullptr ? std::strtoll(text, nullptr, 10) : 0;
    return value > 0 ? std::optional(value) : std::nullopt;
}

/// The folders of this process's cgroups and their ancestors, in version 2 and in version 1's `controller`.
std::vector<fs::path> cgroups(const fs::path& root, const std::string& controller) {
    std::vector<fs::path> folders;
    std::ifstream file(root / "proc/self/cgroup");
    for (std::string id, names, path;
         std::getline(std::getline(std::getline(file, id, ':'), names, ':'), path);) {
        if (names.empty() || ("," + names + ",").find("," + controller + ",") != std::string::npos) {
            folders.push_back(root / "sys/fs/cgroup" / names);
            for (const fs::path& part : fs::path(path).relative_path()) {
                folders.push_back(folders.back() / part);
            }
        }
    }
    return folders;
}

Index read_quota_cpus() {
    Index cpus = unlimited;
    for (const fs::path& folder : cgroups("/", "cpu")) {
        Index quota = number_in(folder / "cpu.cfs_quota_us").value_or(0);
        Index period = number_in(folder / "cpu.cfs_period_us").value_or(0);
        std::ifstream(folder / "cpu.max") >> quota >> period;
        if (quota > 0 && period > 0) {
            cpus = std::min(cpus, ceil_div(quota, period));
        }
    }
    return cpus;
}

Index quota_cpus() {
    static const Index quota = read_quota_cpus();
    return quota;
}

bool is_pbs_job() { return std::getenv("PBS_JOBID") != nullptr; }

/// The limit, less what is charged to it and cannot be reclaimed. Beyond memory.high a job all but stops.
Index room_in(const fs::path& cgroup) {
    const auto limit = [&](const char* name) { return number_in(cgroup / name).value_or(unlimited); };
    const auto stat = [&](std::string_view key) {
        return number_in(cgroup / "memory.stat", key).value_or(0);
    };
    if (const Index bytes = std::min(limit("memory.max"), limit("memory.high")); bytes < unlimited) {
        return bytes - stat("anon") - stat("shmem");
    }
    return limit("memory.limit_in_bytes") - stat("total_rss") - stat("total_shmem");
}

/// On a Grace Hopper node the GPU's memory is a NUMA node without cores, which Linux counts as available.
Index free_beyond_cores_kib(const fs::path& root) {
    Index free = 0;
    std::error_code absent;
    for (const fs::directory_entry& node : fs::directory_iterator(root / "sys/devices/system/node", absent)) {
        if (node.is_directory() && !number_in(node.path() / "cpulist")) {
            free += number_in(node.path() / "meminfo", "MemFree:").value_or(0);
        }
    }
    return free;
}

/// What the scheduler has granted on this node.
std::optional<Limit> granted_memory() {
    constexpr Index mib = Index{1} << 20;
    if (const auto node = positive_variable("SLURM_MEM_PER_NODE")) {
        return Limit{*node * mib, "SLURM_MEM_PER_NODE"};
    }
    // A site's default for each core may be set beside the job's own request for each GPU.
    const auto gpus = positive_variable("SLURM_GPUS_ON_NODE");
    if (const auto each = positive_variable("SLURM_MEM_PER_GPU"); each && gpus) {
        return Limit{*each * *gpus * mib, "SLURM_MEM_PER_GPU"};
    }
    if (const auto each = positive_variable("SLURM_MEM_PER_CPU")) {
        return Limit{*each * positive_variable("SLURM_CPUS_ON_NODE").value_or(allocated_cpus()) * mib,
                     "SLURM_MEM_PER_CPU"};
    }
    // PBS states `mem` only as this limit. Linux ignores it, but PBS kills a job that passes it.
    if (rlimit limit{};
        is_pbs_job() && getrlimit(RLIMIT_RSS, &limit) == 0 && std::in_range<Index>(limit.rlim_cur)) {
        return Limit{static_cast<Index>(limit.rlim_cur), "PBS's mem (ulimit -m)"};
    }
    return std::nullopt;
}

std::vector<Limit> tightest_first(std::vector<Limit> limits) {
    std::erase_if(limits, [](const Limit& limit) { return limit.value > unlimited / 2; });
    std::ranges::stable_sort(limits, {}, &Limit::value);
    return limits;
}

std::array<cpu_set_t, 4> affinity() {
    std::array<cpu_set_t, 4> mask{};
    sched_getaffinity(0, sizeof(mask), mask.data());
    return mask;
}

int cpus_in_mask() {
    const auto mask = affinity();
    return std::max(CPU_COUNT_S(sizeof(mask), mask.data()), 1);
}

} // namespace

std::vector<Limit> cpu_limits() {
    std::vector<Limit> limits{{cpus_in_mask(), "the affinity mask"}, {quota_cpus(), "the cgroup's quota"}};
    for (const char* name : {"SLURM_CPUS_PER_TASK", is_pbs_job() ? "NCPUS" : ""}) {
        limits.push_back({positive_variable(name).value_or(unlimited), name});
    }
    return tightest_first(std::move(limits));
}

int usable_cpus() { return static_cast<int>(std::min<Index>(cpus_in_mask(), quota_cpus())); }

int allocated_cpus(int sharers) {
    const auto allowed = static_cast<int>(cpu_limits()[0].value);
    return sharers == 1 ? allowed : std::clamp(cpus_in_mask() / sharers, 1, allowed);
}

// The threads get half of the address space, and the tiles the other.
int affordable_threads(int wanted) {
    const std::optional<Index> left = address_space_left();
    if (!left) {
        return wanted;
    }
    require_address_space(Index{16} << 20, "the libraries"); // HDF5 crashes if its first allocations fail
    // Each core has a worker, a thread for loops and one of OpenBLAS's. What they map outlasts their job.
    static std::atomic<Index> afforded = 1;
    afforded = std::max(afforded.load(), *left / 2 / (3 * thread_address_bytes() + 2 * blas_buffer_bytes));
    return static_cast<int>(std::min<Index>(wanted, afforded));
}

std::uint64_t node_key() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size());
    return checksum(std::as_bytes(std::span(name)), 0);
}

std::uint64_t affinity_key() {
    const auto mask = affinity();
    return checksum(std::as_bytes(std::span(mask)), node_key());
}

std::vector<Limit> memory_limits(const fs::path& root) {
    constexpr Index kib = 1024;
    Index in_cgroups = unlimited;
    for (const fs::path& folder : cgroups(root, "memory")) {
        in_cgroups = std::min(in_cgroups, room_in(folder));
    }
    std::vector<Limit> limits{{(number_in(root / "proc/meminfo", "MemAvailable:").value_or(unlimited / kib) -
                                free_beyond_cores_kib(root)) *
                                   kib,
                               "the node"},
                              {in_cgroups, "the cgroup"}};
    if (const std::optional<Limit> granted = granted_memory()) {
        const Index resident = number_in(root / "proc/self/status", "RssAnon:").value_or(0) * kib;
        limits.push_back({granted->value - resident, granted->source});
    }
    if (const std::optional<Index> left = address_space_left()) {
        limits.push_back({*left / 2, "half of what ulimit -v and -d leave"});
    }
    return tightest_first(std::move(limits));
}

Index available_memory(const fs::path& root) {
    const std::vector<Limit> limits = memory_limits(root);
    return limits.empty() ? unlimited : std::max<Index>(limits[0].value, 0);
}

Index peak_resident_memory() { return number_in("/proc/self/status", "VmHWM:").value_or(0) * 1024; }

} // namespace tileinv
