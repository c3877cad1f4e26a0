#pragma once

#include "runtime/lease.hpp"
#include "runtime/schedule.hpp"

namespace tileinv {

/// Runs what is left of the sweeps under the lease's plan, and adds their traffic to the job's report.
/// `loaded` and `scans_late` are as in a ScheduleContext.
void execute(Job& job, Lease& lease, const Sweeps& sweeps, Checkpoint from, TileIo& io,
             const std::function<bool(int operand)>& loaded, bool scans_late);

} // namespace tileinv
