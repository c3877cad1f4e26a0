// The plan is a pure function of the job and the machine, so it can be tested for machines that are not here.
#pragma once

#include "runtime/planner/profile.hpp"
#include "runtime/task.hpp"
#include "runtime/workload.hpp"

#include <optional>

namespace tileinv {

/// One rank's share of a node. All ranks are alike.
struct Machine {
    int cpus = 1;
    double cpu_flops = 0; ///< of one core's gemm, a second
    Index host_memory = 0;
    std::vector<Gpu> gpus;
    int ranks = 1;
    bool started = false; ///< whether the workers are already running
    Profile profile = {};
};

/// What the user, or an earlier plan, has fixed.
struct Choices {
    std::optional<Index> width;
    std::optional<double> cpu_share;
    Gemm gemm = Gemm::automatic;
    std::optional<bool> pinned = {};
};

/// When the columns of a general inverse go to their places in the caller's array.
enum class Sorting {
    none,
    afterwards,
    early,      ///< as their tiles finish
    in_download ///< for free, since one GPU holds every tile and the host's copies are of no more use
};

struct Plan {
    Index width = 0;
    int ranks = 1;
    int cpus = 1;
    bool is_inline = false; ///< one small job on the calling thread, without StarPU
    /// Whether all cores work on each task together, and not each on its own.
    bool cores_share_tasks = false;
    /// The device that writes each of a rank's tiles. Ranks take tiles in turn.
    std::vector<int> owners;
    Span partners; ///< a product's tiles of B, which go with their tiles of C instead

    /// The tiles whose home is on the GPU. They need no slots there, and no copies.
    Span on_card;
    bool resident = true; ///< every tile has a fixed place in host memory
    Sorting sorting = Sorting::none;
    bool stores = false;
    Index host_slots = 0;  ///< if not resident
    Index guest_slots = 0; ///< for other ranks' panels
    Index host_group = 0;
    Index batch = 0; ///< panels that meet a host group in one pass through the GPUs
    Index host_bytes = 0;
    int readers = 1;

    /// A GPU's memory holds its slots, then its pieces, then its streams' setups.
    struct Device {
        Index slots;
        Index group;
        Index pieces; ///< square slots for a product's partners
        bool packed;  ///< each tile has a slot of its own, of just its size
        Index slots_bytes;
        StreamSetup setup;
        Index bytes; ///< with the libraries' own
    };
    std::vector<Device> gpus;
    Index gpu_slot_bytes = 0;
    Index gpu_piece_bytes = 0;
    int streams = 1;
    /// For each GPU and direction. With none, host memory is pinned instead.
    int staging_threads = 0;
    /// If not 0, the scan may run on this many beside the first tasks, instead of before them.
    int late_scan_threads = 0;

    int rank_of(Index tile) const {
        return static_cast<int>((tile - (partners.contains(tile) ? partners.size() : 0)) % ranks);
    }
    /// From `tile` on, within its operand.
    Index first_tile_of(int rank, Index tile) const { return tile + (rank + ranks - rank_of(tile)) % ranks; }
    int owner_of(Index tile) const { return owners[tile / ranks]; }
    int cpu_workers() const { return cores_share_tasks ? 1 : cpus; }
    /// That takes cores, which GPUs leave idle, and only GPUs outrun writes that take turns.
    bool maps_ram_output() const { return !gpus.empty() && resident && ranks == 1; }
    int blas_threads() const { return cpus / cpu_workers(); }
};

/// The host memory that a plan with GPUs pins.
Index pinned_bytes(const Workload& workload, const Plan& plan);

/// The rows of a packed slot.
inline Span packed_rows(const Tile& tile) {
    return {tile.rows.begin / 16 * 16, device_stride(tile.rows.end)};
}
/// Where a tile's packed slot starts, in bytes. `tiling.count()` gives the end of the last.
Index packed_offset(const Plan& plan, const Tiling& tiling, Index tile);

/// A job has at most this many tiles, since its tasks grow with their square.
constexpr Index most_tiles = 16384;

/// The fastest plan that fits. Throws a ResourceError that names the smallest budget if there is none.
Plan make_plan(const Workload& workload, const Machine& machine, const Choices& choices);

} // namespace tileinv
