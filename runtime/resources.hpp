#pragma once

#include "runtime/planner/plan.hpp"

namespace tileinv {

/// Fills in what a plan says of a job's resources.
void describe(const Plan& plan, Resources& resources);
void describe(const GpuFlops& flops, Report& report);
void add_traffic(const Totals& totals, Resources& resources);

} // namespace tileinv
