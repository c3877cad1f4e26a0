#pragma once

#include "runtime/plan.hpp"
#include "tiles/buffer.hpp"

#include <future>

namespace tileinv {

/// A place for one tile.
struct Slot {
    enum class Kind { resident, pooled, guest, gpu };
    Kind kind;
    int device;
    Index index;
    Token token;
};

/// The memory and the BLAS that one rank runs a plan with.
class Site {
public:
    /// `array` is the caller's, for a job in place.
    Site(const Plan& plan, const Tiling& tiling, int rank, Block array, Accelerators gpus);

    /// May run beside the scan.
    void pin();
    void open_gpus();
    /// Undoes both in the background.
    void close_gpus();

    Block block(const Slot& slot, Index tile) const;
    /// A place for `tile` before the sweeps start: its own if it has one.
    Block spare_block(Index tile) const;
    /// This rank's resident tiles side by side, or all its pooled slots.
    Block tiles() const { return tiles_; }

    void compute(int device, Worker worker, const std::function<void(Blas&)>& work);
    Accelerator& gpu(int device) const { return *gpus_[device]; }
    GemmFlops gpu_flops() const { return gpu_flops_; }

private:
    const Plan& plan_;
    const Tiling& tiling_;
    Accelerators gpus_;
    Buffer arena_;
    Block tiles_;
    Block guests_;
    std::vector<std::unique_ptr<Blas>> cpu_blas_;
    std::vector<std::shared_ptr<std::byte>> gpu_memory_;
    std::shared_ptr<void> pinned_;
    std::future<void> closing_;
    std::mutex counting_;
    GemmFlops gpu_flops_;
};

} // namespace tileinv
