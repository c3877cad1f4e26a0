#pragma once

#include "tiles/block.hpp"

#include <vector>

namespace tileinv {

/// Solves for a small member of a stack from its checked inverse X. A product with X alone would leave a
/// large residual, so one step of refinement follows.
class MemberSolution {
public:
    explicit MemberSolution(Index n) : work_(6 * n) {}

    /// Overwrites `b`. Returns LAPACK's bound ‖ |X| (|r| + u |A| |x|) ‖ / ‖x‖ on the worst column's error, or
    /// infinity if a residual r is larger than substitution would have left.
    double solve(Block a, Block inverse, Block b);

private:
    std::vector<double> work_;
};

} // namespace tileinv
