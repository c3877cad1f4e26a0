#pragma once

#include "runtime/planner/simulation.hpp"

namespace tileinv {

/// The time that is left of a run: the plan's, corrected by how the run has kept to it. `done` is the share
/// of its flops.
inline double seconds_left(const Simulation& planned, double done, double elapsed) {
    const double trust = 0.15 * planned.compute_seconds; // the first few tasks tell little
    const double pace = done < 1 ? (elapsed + trust) / (done * planned.compute_seconds + trust) : 0;
    return pace * (1 - done) * planned.compute_seconds + planned.tail_seconds;
}

} // namespace tileinv
