// The plan is a pure function of the job and the machine, so it can be tested for machines that are not here.
#pragma once

#include "runtime/sweep.hpp"
#include "runtime/task.hpp"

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
    // These are assumed, in bytes a second: a local NVMe disk and a 200 Gb/s network.
    double disk_read = 2.2e9;
    double disk_write = 1.4e9;
    double network = 20e9;
};

struct Workload {
    Shape shape;
    double flops = 0;  ///< real ones
    Index scanned = 0; ///< entries that are read outside the sweeps
    std::function<Sweeps(const Tiling&)> sweeps;
    bool in_place = false;   ///< the caller's arrays hold all the tiles
    bool settled = false;    ///< the tiles already have fixed places in host memory
    bool streams = false;    ///< tiles are loaded as they are needed, even if all would fit
    bool checkpoint = false; ///< sweeps are kept in the scratch store, even if they would fit
    bool files = false;      ///< the operands and the result are on disk
    bool ram_files = false;  ///< or in a RAM file system
    Index reader_bytes = 0;  ///< that each reading thread needs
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
    /// The device that writes each of a rank's tiles. Tile j belongs to rank j % ranks.
    std::vector<int> owners;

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

    int rank_of(Index tile) const { return static_cast<int>(tile % ranks); }
    int owner_of(Index tile) const { return owners[tile / ranks]; }
    /// Without GPUs each core runs its own tasks. Beside them tiles are wide, so all cores share each task.
    int cpu_workers() const { return gpus.empty() && !is_inline ? cpus : 1; }
    /// That takes cores, which GPUs leave idle, and only GPUs outrun writes that take turns.
    bool maps_ram_output() const { return !gpus.empty() && resident && ranks == 1; }
    int blas_threads() const { return cpus / cpu_workers(); }
};

/// Rows between a GPU slot's columns. cuBLAS is 40% faster on aligned ones.
constexpr Index device_stride(Index height) { return round_up(height, 16); }

/// The host memory that a plan with GPUs pins.
Index pinned_bytes(const Workload& workload, const Plan& plan);

/// The rows of a packed slot.
inline Span packed_rows(const Tile& tile) {
    return {tile.rows.begin / 16 * 16, device_stride(tile.rows.end)};
}
/// Where a tile's packed slot starts, in bytes. `tiling.count()` gives the end of the last.
Index packed_offset(const Tiling& tiling, Index tile);

/// A job has at most this many tiles, since its tasks grow with their square.
constexpr Index most_tiles = 16384;

/// The fastest plan that fits. Throws a ResourceError that names the smallest budget if there is none.
Plan make_plan(const Workload& workload, const Machine& machine, const Choices& choices);

} // namespace tileinv
