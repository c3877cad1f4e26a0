#pragma once

#include "runtime/simulation.hpp"

namespace tileinv {

/// The time that is left of a run: the plan's, corrected by how the run has kept to it.
class Eta {
public:
    explicit Eta(const Simulation& planned)
        : computing_(planned.compute_seconds), tail_(planned.tail_seconds) {}

    /// `done` is the share of the run's flops in tasks that have ended.
    double seconds_left(double done, double elapsed) {
        // Only a task's end tells the pace, and the first few tell little.
        if (done > std::exchange(done_, done)) {
            const double trust = 0.15 * computing_;
            pace_ = (elapsed + trust) / (done * computing_ + trust);
            ended_at_ = elapsed;
        }
        const double left = pace_ * (1 - done) * computing_ + tail_;
        return std::max(left - (elapsed - ended_at_), done < 1 ? left / 2 : 0);
    }

private:
    double computing_;
    double tail_;
    double done_ = 0;
    double ended_at_ = 0;
    double pace_ = 1;
};

} // namespace tileinv
