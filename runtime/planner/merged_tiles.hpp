// A simulation's tasks grow with the square of the tiles, so very many narrow ones are walked as fewer wide
// ones.
#pragma once

#include "runtime/planner/plan.hpp"

namespace tileinv {

/// How many neighbours can stand as one tile, and leave the groups and so the traffic nearly as they are.
Index tiles_to_merge(const Shape& shape, const Plan& plan);
/// Only for a simulation: the bytes are those of `plan`.
Plan with_merged_tiles(const Shape& shape, Plan plan, Index merged);

} // namespace tileinv
