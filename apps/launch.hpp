#pragma once

#include <tileinv/report.hpp>

namespace tileinv::cli {

/// Starts MPI if a launcher started several of this process, and ends it.
class Launch {
public:
    Launch();
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;
    ~Launch();

    bool is_first() const { return rank_ == 0; }
    Report invert(const std::string& a, const std::string& x, const Options& options) const;

private:
    bool launched_;
    int rank_ = 0;
};

} // namespace tileinv::cli
