#pragma once

#include "checks/member_check.hpp"
#include "checks/member_outcomes.hpp"

namespace tileinv {

/// Larger members are each a job of their own, for all cores or the GPUs.
constexpr Index largest_batched = 1024;

/// Inverts the members of a stack, or solves with them. All stacks here have one layout, which for a solve is
/// column-major.
class Members {
public:
    /// `right` is null for an inversion.
    Members(Job& job, const Matrix& stack, const Matrix* right, Matrix& results, Scalar type);

    Outcomes outcomes;

    /// The host memory that a member takes while it is worked on.
    Index member_bytes() const;
    /// Whether members are small enough to be worked on side by side.
    bool are_batched() const;
    /// Reads, scales, inverts, checks and writes some members. `invert` is given them side by side.
    void process(Span members, int threads, const std::function<void(Block)>& invert);
    /// Refuses bad input before any result is written.
    void screen();
    /// As a single matrix, with the whole machine and the verdict that it would get. `fraction` is the
    /// stack's progress.
    void process_alone(Index index, double fraction);

private:
    /// For a member's own job, beside the `held` bytes of its copies.
    Options options_alone(Index held, double fraction) const;
    std::string label_of(Index index, const Matrix& stack) const;
    bool prepare(Index index, Block member, Block right, Block adjusted, double* notes);
    std::optional<Figures> figures_beyond_doubt(Block inverse, const double* notes) const;
    bool is_kept_whole(Block result, Figures& figures) const;

    Job& job_;
    const Matrix& stack_;
    const Matrix* right_;
    Matrix& results_;
    Scalar type_;
    Index n_;
    Index result_columns_; ///< of a member
    Index right_columns_;  ///< the same for a solve, and otherwise 0
    MemberCheck check_;
};

} // namespace tileinv
