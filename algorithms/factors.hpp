#pragma once

#include "algorithms/method.hpp"
#include "checks/solution_check.hpp"

namespace tileinv {

/// What factoring a matrix leaves beside its tiles.
struct Factors {
    explicit Factors(Index n) : pivots(n) {}

    const Method* method = &Method::of(Structure::general);
    Pivots pivots;
    Scaling scaling; ///< of the sweeps. The fingerprint's differs if they started ahead of the scan.
    Fingerprint fingerprint;
    /// Whether they are known to stand for both triangles of the matrix, and not only for one that is near
    /// the other.
    bool are_of_every_entry = false;
};

} // namespace tileinv
