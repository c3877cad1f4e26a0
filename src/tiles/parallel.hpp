// Fork-join loops for the passes over memory. OpenMP is avoided because OMP_PROC_BIND, which clusters
// often set, would bind the calling thread and every worker that it starts to one core.
#pragma once

#include "tiles/span.hpp"

#include <functional>
#include <memory>

namespace tileinv {

/// The bytes that pay for starting a thread.
constexpr Index parallel_grain = Index{1} << 20;

/// While the result lives, the loops' threads sleep between loops instead of ending.
std::shared_ptr<void> keep_threads();

/// Calls `body` for each index below `count`, and rethrows the first exception.
void parallel_for(int threads, Index count, const std::function<void(Index)>& body);

/// Splits `count` items of `item_bytes` each into one span a thread.
template <class Body>
void parallel_spans(int threads, Index count, Index item_bytes, const Body& body) {
    const Index parts = std::min({Index{threads}, count, count * item_bytes / parallel_grain});
    if (parts <= 1) {
        body(Span{0, count});
        return;
    }
    parallel_for(threads, parts, [&](Index part) {
        body(Span{count * part / parts, count * (part + 1) / parts});
    });
}

} // namespace tileinv
