#pragma once

#include "runtime/residency.hpp"

namespace tileinv {

/// Submits what is left of the sweeps, blocked so that groups of tiles stay in place while panels stream
/// past: once for host memory, and again for the GPUs.
void submit_sweeps(const Sweeps& sweeps, Checkpoint from, const ScheduleContext& context);

} // namespace tileinv
