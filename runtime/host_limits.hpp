// What this process may use of its node.
#pragma once

#include "tiles/scalar.hpp"

#include <filesystem>
#include <vector>

namespace tileinv {

/// A bound, and who sets it.
struct Limit {
    Index value;
    const char* source;
};

/// Each that applies, the tightest first. `root` stands for "/".
std::vector<Limit> cpu_limits();
std::vector<Limit> memory_limits(const std::filesystem::path& root = "/");

/// The cores that the kernel lets the calling thread and its children use.
int usable_cpus();
/// A share of the calling thread's affinity mask, within the cgroup's quota and the scheduler's allocation.
int allocated_cpus(int sharers = 1);
/// As many of these as ulimit -v has room for, and at least one. Throws if it leaves next to nothing.
int affordable_threads(int wanted);

/// Equal for processes on one node, and for those with the same affinity mask there.
std::uint64_t node_key();
std::uint64_t affinity_key();

/// What is available, within all limits.
Index available_memory(const std::filesystem::path& root = "/");

/// Of this program. getrusage would count the one that started it too.
Index peak_resident_memory();

} // namespace tileinv
