#pragma once

#include "runtime/accelerator.hpp"

#include <array>

namespace tileinv {

/// Each lane has its own workers, so all of them overlap. The first three exist on each GPU.
enum class Lane { compute, upload, download, read, write, check, send, receive };
constexpr int lane_count = 8;

/// The device that stands for a node's CPU and its memory.
constexpr int host = -1;

/// A slot of memory, or anything else that orders tasks. Tokens count from 0.
using Token = Index;

struct Use {
    Token token = -1;
    bool writes = false;
};

struct Task {
    const char* name;
    Lane lane;
    int rank;
    int device;
    Index tile;
    std::array<Use, 4> uses;
    std::function<void(Worker)> body;
    Work work = {};
    Index bytes = 0;      ///< that it moves
    bool scratch = false; ///< whether they are the scratch store's
};

/// What tasks have done so far.
struct Totals {
    double flops = 0;
    std::array<Index, lane_count> bytes{};
    Index scratch_read = 0;
    Index scratch_written = 0;

    Index of(Lane lane) const { return bytes.at(static_cast<std::size_t>(lane)); }
    void add(const Task& task) {
        flops += task.work.flops;
        bytes.at(static_cast<std::size_t>(task.lane)) += task.bytes;
        (task.lane == Lane::read ? scratch_read : scratch_written) += task.scratch ? task.bytes : 0;
    }
};

/// Runs each task after the earlier ones that it conflicts with. Among ready tasks the earliest runs first.
class Executor {
public:
    Executor() = default;
    Executor(const Executor&) = delete;
    Executor& operator=(const Executor&) = delete;
    virtual ~Executor() = default;

    virtual void submit(Task task) = 0;
    /// Waits for all tasks, and throws the first failure.
    virtual Totals finish() = 0;
    /// Whether a task has failed. The later ones are skipped, except on the network's lanes.
    virtual bool failed() const { return false; }
};

} // namespace tileinv
