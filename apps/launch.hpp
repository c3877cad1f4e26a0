#pragma once

#include "runtime/ranks.hpp"

namespace tileinv::cli {

/// Starts MPI if a launcher started several of this process, and ends it.
class Launch {
public:
    Launch();
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;
    ~Launch();

    /// All processes call this together. Only those that give the same `job` go on to share it.
    void join(const std::string& job);

    bool is_first() const { return ranks_->rank == 0; }
    /// Refuses processes that cannot reach each other, since each would do the whole job.
    Ranks& ranks() const;

private:
    bool launched_;
    bool is_cut_off_;
    std::unique_ptr<Ranks> ranks_ = std::make_unique<Ranks>();
};

} // namespace tileinv::cli
