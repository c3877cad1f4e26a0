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

/// Calls `body` for each index below `count`, and rethrows the first exception. No call starts unless all
/// threads did, so up to `threads` calls may wait for each other.
void parallel_for(int threads, Index count, const std::function<void(Index)>& body);

/// How many threads `count` items of `item_bytes` each are worth.
inline Index parallel_parts(int threads, Index count, Index item_bytes) {
    return std::max<Index>(std::min({Index{threads}, count, count * item_bytes / parallel_grain}), 1);
}

/// Splits those items into a few spans a thread, so that a core that others use too holds no one up.
template <class Body>
void parallel_spans(int threads, Index count, Index item_bytes, const Body& body) {
    const Index parts = parallel_parts(threads == 1 ? 1 : 3 * threads, count, item_bytes);
    if (parts <= 1) {
        body(Span{0, count});
        return;
    }
    parallel_for(threads, parts, [&](Index part) {
        body(Span{count * part / parts, count * (part + 1) / parts});
    });
}

} // namespace tileinv
