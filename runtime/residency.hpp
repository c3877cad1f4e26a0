#pragma once

#include "runtime/ranks.hpp"
#include "runtime/slot_cache.hpp"

namespace tileinv {

/// What a schedule's tasks run on. A simulation has none of it, and schedules every rank's tasks.
struct Bindings {
    TileMemory& memory;
    TileIo& io;
    Ranks& ranks;
};

struct ScheduleContext {
    const Plan& plan;
    const Tiling& tiling;
    Executor& executor;
    const Bindings* bindings;
    /// Whether an operand's resident tiles already hold their originals.
    std::function<bool(int operand)> loaded;
    bool scans_late = false;
    std::optional<int> result = 0; ///< see Workload
};

/// Knows where each tile is, and submits the loads and copies that bring it to where a task needs it.
class Residency {
public:
    /// `versions` says which sweep left each tile in the store.
    Residency(const ScheduleContext& context, std::vector<Index> versions);

    bool is_local(Index tile) const { return is_here(plan_.rank_of(tile)); }

    /// Runs a codelet that writes `tile`, and reads `panel` unless that is negative.
    void run(Codelet codelet, int device, Index panel, Index tile);
    /// Sends these rows of a panel round the ranks, ahead of the tasks that read it.
    void share(Index panel, Span rows);

    /// A tile that is written keeps its slots until it is released.
    void release_gpu(Index tile);
    void release_host(Index tile);
    void bring_home(Index tile) { at_home(plan_.rank_of(tile), tile); }
    void keep(Index sweep, Index tile);
    void deliver(Index tile);

    /// The codelets that follow run one at a time, or else as they are ready.
    void take_turns(bool in_turn) { in_turn_ = in_turn; }
    /// Submits the scan, ahead of every download.
    void scan_late();
    /// Lets go of the GPUs after their last task, while the host may still be working.
    void leave_gpus();

private:
    struct Node {
        SlotCache tiles;
        SlotCache guests;
        std::vector<SlotCache> gpus;
        std::vector<SlotCache> gpu_pieces;
        Token sending;
        Token receiving;
    };

    bool is_here(int rank) const { return bindings_ == nullptr || rank == bindings_->ranks.rank; }
    Node& node(int rank) { return nodes_[bindings_ == nullptr ? rank : 0]; }
    SlotCache::Entry& at_home(int rank, Index tile);
    SlotCache::Entry& on_gpu(int rank, int device, Index tile, Span rows, bool overwritten = false);
    Slot written_slot(const Codelet& codelet, int device, Index tile);
    Slot partner_slot(int device, Index tile, Span rows);
    void flush(Index tile);
    void scatter(Index tile);
    void copy(int rank, Index tile, Span rows, Slot from, Slot to);
    void host_task(const char* name, Lane lane, Index tile, bool scratch, bool writes,
                   std::function<void(TileIo&, Block)> work);
    Index bytes_of(Index tile, Span rows) const;
    void submit(Task task);

    const Plan& plan_;
    const Tiling& tiling_;
    Executor& executor_;
    const Bindings* bindings_;
    std::optional<int> result_;
    bool in_turn_ = false;
    static constexpr Token gpus_in_use = 0;
    static constexpr Token turn = 1;
    static constexpr Token scanned = 2;
    /// A tile may be wanted back, in another slot, before it has been spilled from the first.
    static Token stored(Index tile) { return 3 + tile; }
    /// Stands for the rows above a tile's stored ones.
    Token above(Index tile) const { return stored(tiling_.count()) + tile; }
    Token next_token_ = above(tiling_.count());
    std::vector<Node> nodes_;
    std::vector<Index> versions_;
    std::vector<int> newest_; ///< the device that has each tile's newest values
};

} // namespace tileinv
