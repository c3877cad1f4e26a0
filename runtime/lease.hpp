#pragma once

#include "runtime/delivery.hpp"
#include "runtime/tile_memory.hpp"

namespace tileinv {

/// What a job has of the machine: a plan, the memory for its tiles, and its workers. The plan, the tiling and
/// the memory keep their addresses when they change.
class Lease {
public:
    /// Takes host memory. For `arrays`, see TileMemory.
    Lease(Job& job, const Delivery& delivery, Workload workload, std::vector<Block> arrays);

    const Workload& workload() const { return workload_; }
    const PlannedMachine& planned() const { return planned_; }
    const Plan& plan() const { return planned_.plan; }
    const Tiling& tiling() const { return *tiling_; }
    TileMemory& memory() { return *memory_; }

    /// Starts the workers and the GPUs, beside the scan.
    void begin_starting();
    /// Waits for the workers and the final plan. The calls below need both.
    void finish_starting();
    /// For the same job with another structure. The tiles keep their values.
    void adapt_to(const Workload& workload);
    /// For a checkpoint's width. The tiles lose their values, and starting must begin again.
    void insist_on(Index width);

private:
    void settle();
    void require_scratch_space() const;
    PlannedMachine start(const PlannedMachine& planned);

    Job& job_;
    const Delivery& delivery_;
    Workload workload_;
    std::vector<Block> arrays_;
    PlannedMachine planned_;
    std::optional<Tiling> tiling_;
    std::optional<TileMemory> memory_;
    std::future<PlannedMachine> starting_;
};

} // namespace tileinv
