#pragma once

#include "runtime/tile_router.hpp"

namespace tileinv {

/// Takes a workload's sweeps from wherever an earlier run left them to their end.
class Run {
public:
    /// `pivots` are those that the sweeps find, which are kept and shared with their panels.
    Run(Job& job, Workload workload, const std::vector<Operand>& operands, const Destination& destination,
        Pivots& pivots);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    /// A run that failed for lack of resources, or was cancelled, leaves its checkpoint behind.
    ~Run();

    Scalar type() const { return tiling().type(); }
    double flops() const { return lease_.workload().flops; }
    Originals& originals() { return originals_; }
    const Delivery& delivery() const { return delivery_; }
    /// The plan may be made beside the scan, from the first workload. Call this before changing what that
    /// refers to.
    void wait_for_plan() { lease_.finish_starting(); }
    /// Runs `work`, and settles what its failure means for the checkpoint.
    void guard(const std::function<void()>& work);

    /// After a whole scan: whether an earlier run of this job had come to this method.
    bool had_come_to(const char* method);
    /// The caller's array with its adjustments, or an empty block if a late scan cannot pay.
    Block array_to_scan_late();
    /// Waits for the final plan.
    bool can_scan_late(const Workload& workload);
    /// `workload` may differ from the first in its `method`, whose name the checkpoint records.
    void compute(const Workload& workload, const char* method, ResultCheck& check,
                 const LateScan& late_scan = {});
    /// Before computing again with other scales, under which stored tiles mean nothing.
    void start_afresh();

    /// The panels as the first sweep left them, if this rank holds them all in memory.
    std::optional<TiledMatrix> whole_panels();
    using PanelVisitor = std::function<void(Block columns, Index first)>;
    /// This rank's share of those panels, wherever they are. `visit` may change them.
    void for_each_panel(const PanelVisitor& visit);
    /// Writes each to the destination, after `finish` has had it.
    void deliver_panels(const PanelVisitor& finish);
    /// Writes a result that all ranks hold whole.
    void deliver(Block result);
    /// After the verdict.
    void publish();
    /// After a verdict that a rerun would repeat.
    void discard_work();

private:
    const Plan& plan() const { return lease_.plan(); }
    const Tiling& tiling() const { return lease_.tiling(); }
    Workload completed(Workload workload, const std::vector<Operand>& operands);
    void choose_card(Workload& workload, const Operand& panels);
    void take_lease();
    void replan(const Workload& workload);
    void find_checkpoint();
    void open_outputs(const char* method);
    void go_from(Checkpoint from, ResultCheck& check, const LateScan& late_scan);
    Span result_tiles() const;
    void for_each_own_panel(const char* phase, const std::function<void(Index tile, Block place)>& body);

    Job& job_;
    Pivots& pivots_;
    Delivery delivery_;
    Originals originals_;
    Lease lease_;
    bool hashes_ = false;
    int fresh_starts_ = 0;
    std::optional<Checkpoints> checkpoints_;
    Sweeps sweeps_;
};

} // namespace tileinv
