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

/// What a job's panels hold when it starts.
struct Start {
    const Method& method;
    /// Where its first sweep leaves the pivots of the matrix. Null if the panels hold kept factors.
    Pivots* pivots;

    bool is_factored() const { return pivots == nullptr; }
};

} // namespace tileinv
