#pragma once

#include "io/output.hpp"
#include "runtime/job.hpp"

#include <future>

namespace tileinv {

/// Where a result goes.
struct Destination {
    Matrix* matrix;
    OutputFile* file = nullptr;              ///< behind `matrix`, if it is one
    bool after_verdict = false;              ///< whether it must stay untouched unless the result passes
    std::span<const Index> picked_rows = {}; ///< the only ones of a solution that it takes, if there are any

    /// The same place, seen through an adapter.
    Destination through(Matrix& adapter) const { return {&adapter, file, after_verdict, picked_rows}; }
};

/// Brings finished columns to their places in a Destination.
class Delivery {
public:
    /// The column of the result that column j of a block is.
    using Places = std::function<Index(Index j)>;
    static Places from(Index first) {
        return [first](Index j) { return first + j; };
    }

    /// Takes the output file, and checks that there is room for it.
    Delivery(Job& job, const Destination& destination);

    const Matrix& matrix() const { return *destination_.matrix; }
    std::vector<DiskNeed> needs() const {
        return destination_.file != nullptr ? destination_.file->needs() : std::vector<DiskNeed>{};
    }
    /// Where scratch goes, and this rank's store there.
    fs::path scratch_folder() const;
    fs::path store_path(std::uint64_t job_hash, int rank) const;
    bool has_file() const { return destination_.file != nullptr; }

    /// Reserving the file's space overlaps other work. If it fails, the job is interrupted.
    void start_reserving(bool mapped = false);
    /// Ranks call this together. For one alone, the first write does.
    void finish_reserving();
    /// Makes room for tiles that must wait for the verdict, if they are not `resident`.
    void prepare(bool resident);
    void keep_partial(bool keep) const;

    void wait_for_verdict() { destination_.after_verdict = true; }
    /// Whether finished tiles wait in memory for the verdict.
    bool waits() const { return destination_.after_verdict && !staged_; }
    bool picks_rows() const { return !destination_.picked_rows.empty(); }
    /// Moves the rows that it takes to the top, where the calls below look for them.
    void pick_rows(Block columns) const;
    void write(Block columns, const Places& places) const;
    void read_back(Block columns, const Places& places) const;
    /// Of those rows, as they are stored.
    std::uint64_t checksum_of(Block columns) const;
    void sync() const { destination_.matrix->sync(); }
    /// After the verdict.
    void publish();

private:
    Index reserved_offset() const { return reserving_.valid() ? reserving_.get() : 0; }
    template <class Move>
    void for_each_run(Block columns, const Places& places, const Move& move) const;

    Job& job_;
    Destination destination_;
    std::shared_future<Index> reserving_;
    bool reserved_ = false;
    std::unique_ptr<Matrix> staged_;
};

} // namespace tileinv
