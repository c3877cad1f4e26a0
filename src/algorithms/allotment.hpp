#pragma once

#include "algorithms/delivery.hpp"
#include "runtime/site.hpp"

namespace tileinv {

/// What a job has of the machine: a plan, the memory for its tiles, and its workers. The plan, the tiling and
/// the site keep their addresses when they change.
class Allotment {
public:
    /// Takes host memory. `arrays` are the caller's, if the
    /// workload is in place.
    Allotment(Job& job, const Delivery& delivery, Workload workload, std::vector<Block> arrays);

    const Workload& workload() const { return workload_; }
    const Placement& placement() const { return placement_; }
    const Plan& plan() const { return placement_.plan; }
    const Tiling& tiling() const { return *tiling_; }
    Site& site() { return *site_; }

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
    Placement start(const Placement& placement);

    Job& job_;
    const Delivery& delivery_;
    Workload workload_;
    std::vector<Block> arrays_;
    Placement placement_;
    std::optional<Tiling> tiling_;
    std::optional<Site> site_;
    std::future<Placement> starting_;
};

} // namespace tileinv
