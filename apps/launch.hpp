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
    Ranks& ranks() const { return *ranks_; }
    /// Whether a launcher started several processes that MPI does not connect. Each then runs on its own.
    bool is_cut_off() const { return is_cut_off_; }
    /// The MPI library, and what the launcher has made of it.
    std::string describe() const;

private:
    bool has_mpi_ = false;
    bool is_cut_off_ = false;
    std::unique_ptr<Ranks> ranks_ = std::make_unique<Ranks>();
};

} // namespace tileinv::cli
