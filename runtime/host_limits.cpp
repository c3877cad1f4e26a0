#include "runtime/host_limits.hpp"

#include "tiles/checksum.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

Index quota_cpus() {
    Index cpus = positive_variable("SLURM_CPUS_PER_TASK").value_or(unlimited);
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

/// The limit, less what is charged to it and cannot be reclaimed.
Index room_in(const fs::path& cgroup) {
    const auto stat = [&](std::string_view key) {
        return number_in(cgroup / "memory.stat", key).value_or(0);
    };
    if (const auto limit = number_in(cgroup / "memory.max")) {
        return *limit - stat("anon") - stat("shmem");
    }
    return number_in(cgroup / "memory.limit_in_bytes").value_or(unlimited) - stat("total_rss") -
           stat("total_shmem");
}

std::array<cpu_set_t, 4> affinity() {
    std::array<cpu_set_t, 4> mask{};
    sched_getaffinity(0, sizeof(mask), mask.data());
    return mask;
}

} // namespace

int allocated_cpus(int sharers) {
    static const Index quota = quota_cpus();
    const auto mask = affinity();
    return static_cast<int>(std::clamp<Index>(CPU_COUNT_S(sizeof(mask), mask.data()) / sharers, 1, quota));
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

Index available_memory(const fs::path& root) {
    constexpr Index kib = 1024;
    Index bytes = number_in(root / "proc/meminfo", "MemAvailable:").value_or(unlimited / kib) * kib;
    for (const fs::path& folder : cgroups(root, "memory")) {
        bytes = std::min(bytes, room_in(folder));
    }
    const Index resident = number_in(root / "proc/self/status", "RssAnon:").value_or(0) * kib;
    if (const auto mib = positive_variable("SLURM_MEM_PER_NODE")) {
        bytes = std::min(bytes, *mib * kib * kib - resident);
    } else if (const auto mib_a_cpu = positive_variable("SLURM_MEM_PER_CPU")) {
        const Index cpus = positive_variable("SLURM_CPUS_ON_NODE").value_or(allocated_cpus());
        bytes = std::min(bytes, *mib_a_cpu * cpus * kib * kib - resident);
    }
    return std::max<Index>(bytes, 0);
}

Index peak_resident_memory() { return number_in("/proc/self/status", "VmHWM:").value_or(0) * 1024; }

} // namespace tileinv
