#pragma once

#include "runtime/planner/plan.hpp"
#include "tiles/tiled_matrix.hpp"

#include <future>

namespace tileinv {

/// A place for one tile, or on a GPU for some of its rows.
struct Slot {
    enum class Kind { resident, pooled, guest, gpu, gpu_piece };
    Kind kind;
    int device;
    Index index;
    Token token;
    Index first_row = 0;
};

/// The memory and the BLAS that one rank runs a plan with.
class TileMemory {
public:
    /// `arrays` has a block for each operand, which is empty unless that is worked in place. The panels lie
    /// on `card` unless it is null.
    TileMemory(const Plan& plan, const Tiling& tiling, const std::vector<Block>& arrays, Card* card);

    /// May run beside the scan.
    void pin(Accelerator& gpu, int threads);
    void open_gpus(Accelerators gpus);
    /// Undoes both in the background.
    void close_gpus();

    /// It has all the tile's rows, though only those that the slot holds may be touched.
    Block block(const Slot& slot, Index tile) const;
    /// A place for `tile` before the sweeps start: its own if it has one.
    Block spare_block(Index tile) const;
    /// For a resident plan.
    const TiledMatrix& operand(int index) const { return operands_.at(index); }
    /// Room for some of an operand's columns before the sweeps start: its own tiles, or all pooled slots.
    Block spare_columns(int index) const;

    void copy(Slot from, Slot to, Index tile, Span rows) const;
    /// Downloads a finished tile's columns to their `places` in the caller's array.
    void scatter(Slot from, Index tile, std::span<const Index> places) const;
    void compute(int device, Worker worker, const std::function<void(Blas&)>& work);
    GpuFlops gpu_flops() const { return gpu_flops_; }

private:
    Block gpu_block(const Slot& slot, Index tile) const;

    const Plan& plan_;
    const Tiling& tiling_;
    Accelerators gpus_;
    std::vector<TiledMatrix> operands_;
    Buffer pool_; ///< with a column for each slot
    Buffer guests_;
    std::vector<std::unique_ptr<Blas>> cpu_blas_;
    std::vector<std::shared_ptr<std::byte>> gpu_memory_;
    std::vector<std::shared_ptr<void>> pinned_;
    std::future<void> closing_;
    std::mutex counting_;
    GpuFlops gpu_flops_;
};

} // namespace tileinv
