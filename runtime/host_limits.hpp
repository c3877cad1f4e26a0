// What this process may use of its node.
#pragma once

#include "tiles/scalar.hpp"

#include <filesystem>

namespace tileinv {

/// A share of the calling thread's affinity mask, within the cgroup's quota and Slurm's allocation.
int allocated_cpus(int sharers = 1);

/// Equal for processes on one node, and for those with the same affinity mask there.
std::uint64_t node_key();
std::uint64_t affinity_key();

/// What is available, within the cgroup's and Slurm's limits. `root` stands for "/".
Index available_memory(const std::filesystem::path& root = "/");

/// Of this program. getrusage would count the one that started it too.
Index peak_resident_memory();

} // namespace tileinv
