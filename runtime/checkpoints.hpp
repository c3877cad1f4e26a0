#pragma once

#include "io/store.hpp"
#include "runtime/job.hpp"

#include <atomic>

namespace tileinv {

/// A job's use of its scratch store: what is finished, what is damaged, and where to go on from.
class Checkpoints {
public:
    /// `job_hash` stands for the input and the options.
    Checkpoints(Job& job, const fs::path& path, std::uint64_t job_hash, Pivots& pivots);
    Checkpoints(const Checkpoints&) = delete;
    Checkpoints& operator=(const Checkpoints&) = delete;
    /// Removes the store, unless it has work to go on with.
    ~Checkpoints();

    static Store::Contents contents(const Sweeps& sweeps, const Tiling& tiling, const Plan& plan, int rank);

    /// The store of this name, and those that other jobs with the same output have beside it.
    static std::vector<fs::path> stores_at(const fs::path& path);
    /// Returns whether there were any.
    static bool remove_stores_at(const fs::path& path);
    /// Whether another job's store has the plain name. That one stays until the output exists.
    bool spares_another() const { return !other_.empty(); }

    /// What an earlier run of this same job chose: a width of 0 if there was none.
    Index stored_width() const { return stored_width_; }
    /// Whether all ranks' stores are of this method. All ranks call it.
    bool stored_by(const char* method) const;
    const fs::path& path() const { return store_->path(); }
    bool has_work() const { return has_work_; }
    void discard() { has_work_ = false; }

    /// Opens the store for these sweeps, and reserves its space.
    void open(const Sweeps& sweeps, const Tiling& tiling, const Plan& plan, const char* method);
    /// Where all ranks can go on from. Later records are withdrawn, and earlier pivots loaded.
    Checkpoint resume();

    void keep(Index sweep, Index tile, Block block);
    void load(Index sweep, Index tile, Block into);
    /// For the last sweep's tiles, which are in the output.
    void record_output(Index tile, std::uint64_t checksum);
    void verify_output(Index tile, std::uint64_t checksum);

private:
    Store::Pivots pivots_of(Index sweep, Index tile);
    void verify(Index sweep, Index tile, std::uint64_t checksum);

    Job& job_;
    std::uint64_t job_hash_;
    Pivots& pivots_;
    std::unique_ptr<Store> store_;
    fs::path other_;
    Index stored_width_ = 0;
    std::string stored_method_;
    std::atomic<bool> has_work_ = false;
    const Sweeps* sweeps_ = nullptr;
    const Tiling* tiling_ = nullptr;
    const Plan* plan_ = nullptr;
};

} // namespace tileinv
