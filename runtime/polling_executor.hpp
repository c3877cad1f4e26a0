#pragma once

#include "runtime/task.hpp"

namespace tileinv {

/// Runs tasks at once, on the calling thread. Ahead of each it calls `poll` with the flops done, which may
/// throw.
class PollingExecutor final : public Executor {
public:
    explicit PollingExecutor(std::function<void(double flops)> poll) : poll_(std::move(poll)) {}

    void submit(Task task) override {
        poll_(totals_.flops);
        task.body({});
        totals_.add(task);
    }
    Totals finish() override { return totals_; }

private:
    std::function<void(double flops)> poll_;
    Totals totals_;
};

} // namespace tileinv
