#pragma once

#include "algorithms/sweeps.hpp"
#include "checks/figures.hpp"
#include "runtime/checkpoints.hpp"
#include "runtime/lease.hpp"
#include "runtime/originals.hpp"
#include "tiles/permutation.hpp"

namespace tileinv {

/// What a job does with its result's tiles.
struct ResultCheck {
    /// Before each go at the sweeps, since damage can send them back.
    std::function<void()> start;
    std::function<void(const Tile& tile, const ResultColumns& columns)> add;
    bool permuted = false; ///< whether the columns' places are Factors::places
};

/// Scans the caller's array beside the first tasks, in order. Nothing is written there until it has passed
/// the last column.
using LateScan = std::function<void(Block columns, Index first, int threads)>;

/// Takes a workload's sweeps from wherever they were left to their end.
class Run final : TileIo {
public:
    /// `arrays` are the caller's, if the workload is in place.
    Run(Job& job, Workload workload, const std::vector<Operand>& operands, const Destination& destination,
        Factors& factors, std::vector<Block> arrays = {});
    /// A run that failed for lack of resources, or was cancelled, leaves its checkpoint behind.
    ~Run() override;

    Originals& originals() { return originals_; }
    bool saves_work() const { return plan().stores; }
    /// After a whole scan: whether an earlier run of this job found that Cholesky fails.
    bool was_found_general();

    /// The caller's array with its shift and both triangles, or an empty block if a late scan cannot pay.
    Block array_to_scan_late();
    /// Waits for the final plan.
    bool can_scan_late(const Workload& workload);
    /// `workload` may differ from the first in its structure.
    void compute(const Workload& workload, Structure structure, ResultCheck check, LateScan late_scan = {});
    /// Before computing again with other scales, under which stored tiles mean nothing.
    void start_afresh();
    /// After the verdict.
    void publish();
    /// After a verdict that a rerun would repeat.
    void discard_work();

private:
    const Plan& plan() const { return lease_.plan(); }
    const Tiling& tiling() const { return lease_.tiling(); }
    Workload completed(Workload workload, const std::vector<Operand>& operands);
    void take_lease();
    void replan(const Workload& workload);
    void find_checkpoint();
    void go_from(Checkpoint from);
    Totals run_on_workers(Checkpoint from, const std::function<void(Executor&)>& submit_to);
    void report_work(Totals totals);
    void reread_output(Span positions, bool add_to_check);
    Delivery::Places places_of(Index tile);

    void load(Index sweep, Index tile, Block into) override;
    void keep(Index sweep, Index tile, Block from) override { checkpoints_->keep(sweep, tile, from); }
    void scan(Index tile) override;
    void check(Index tile, Block result) override;
    std::span<const Index> places(Index tile) override;
    void deliver(Index tile, Block result) override;
    std::span<Index> swaps(Index panel) override { return factors_.pivots.rows_of(tiling()[panel].columns); }

    Job& job_;
    Factors& factors_;
    Delivery delivery_;
    Originals originals_;
    Lease lease_;
    bool hashes_ = false;
    int fresh_starts_ = 0;
    std::optional<Checkpoints> checkpoints_;
    Sweeps sweeps_;
    ResultCheck check_;
    LateScan late_scan_;
    std::vector<std::uint64_t> output_checksums_;
    ColumnSorter sorter_;
};

} // namespace tileinv
