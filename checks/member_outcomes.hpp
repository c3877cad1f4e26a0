#pragma once

#include "checks/verdict.hpp"
#include "runtime/job.hpp"
#include "tiles/text.hpp"

namespace tileinv {

/// Gathers the verdicts on a stack's members from all threads.
class Outcomes {
public:
    explicit Outcomes(Job& job) : job_(job), doubtful_(job.report.count) {}

    /// Each figure of the report is that of its worst member.
    void add(const Figures& figures) {
        const std::lock_guard lock(mutex_);
        job_.report.residual = std::max(job_.report.residual, figures.residual);
        job_.report.error = std::max(job_.report.error, figures.error);
        job_.report.condition = std::max(job_.report.condition, figures.condition);
    }

    /// For a member that was inverted as a single matrix.
    void add(const Report& member) {
        add(Figures{member.residual, member.error, member.condition});
        const bool is_only_of_digits = member.warnings.size() == (member.error >= quiet_error ? 1 : 0);
        if (!member.warnings.empty() && !is_only_of_digits && warned_++ == 0) {
            first_warning_ = member.warnings.back();
        }
    }

    void add_doubtful(std::span<const Index> members) {
        const std::lock_guard lock(mutex_);
        std::ranges::for_each(members, [&](Index member) { doubtful_[member] = true; });
    }

    bool is_doubtful(Index member) const { return doubtful_[member]; }

    /// In ascending order.
    void fail_member(Index member, const SingularError& error) {
        first_failure_ = failed_++ == 0 ? error.what() : first_failure_;
        if (failed_ <= most_named) {
            named_.push_back(member);
        }
    }

    void refuse(Index member, const InputError& error) {
        const std::lock_guard lock(mutex_);
        if (bad_input_.empty() || member < first_bad_) {
            first_bad_ = member;
            bad_input_ = error.what();
        }
    }

    void require_good_input() const {
        if (!bad_input_.empty()) {
            throw InputError(bad_input_);
        }
    }

    void conclude(const Matrix& stack) {
        Report& report = job_.report;
        if (report.error >= quiet_error) {
            report.warnings.push_back("in the worst member, " + digits_warning(report.error));
        }
        if (warned_ > 0) {
            report.warnings.push_back(first_warning_ +
                                      (warned_ > 1 ? fmt::format(" (likewise {} more)", warned_ - 1) : ""));
        }
        if (failed_ == 0) {
            return;
        }
        const std::string gaps = stack.gaps();
        const std::string message = fmt::format(
            "{} of the {} members of {} are singular to working precision, or failed their "
            "check: {}{} (counting from 0).{}\nThe first: {}\n",
            failed_, report.count, stack.label, fmt::join(named_, ", "),
            failed_ > most_named ? " and more" : "", gaps.empty() ? "" : " " + gaps, first_failure_);
        if (!job_.options.force) {
            throw SingularError(message + "--force writes the others, and NaN for these.");
        }
        report.passed = false;
        report.warnings.push_back(message + "They are written as NaN.");
    }

private:
    static constexpr Index most_named = 100;

    Job& job_;
    std::mutex mutex_;
    std::vector<bool> doubtful_;
    Index warned_ = 0;
    std::string first_warning_;
    Index failed_ = 0;
    std::vector<Index> named_;
    std::string first_failure_;
    Index first_bad_ = 0;
    std::string bad_input_;
};

} // namespace tileinv
