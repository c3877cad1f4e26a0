#pragma once

#include "runtime/engine.hpp"
#include "runtime/trace.hpp"

namespace tileinv {

struct StarpuRun {
    const Engine& engine;
    Accelerators gpus;
    int cpu_workers;
    int streams;
    /// Other ranks wait for this one's messages, so it must submit every task even after a failure.
    bool has_peers;
    /// Called on the submitting thread with the flops done. What it throws fails the run.
    std::function<void(double flops)> poll;
    Trace* trace;
};

/// The engine's workers run while it lives. A forked child, which has none, gets an executor without them.
std::unique_ptr<Executor> make_starpu_executor(StarpuRun run);

} // namespace tileinv
