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

    bool is_first() const { return ranks_->rank == 0; }
    /// Refuses processes that cannot reach each other, since each would do the whole job.
    Ranks& ranks() const;

private:
    bool launched_;
    std::unique_ptr<Ranks> ranks_ = std::make_unique<Ranks>();
};

} // namespace tileinv::cli
