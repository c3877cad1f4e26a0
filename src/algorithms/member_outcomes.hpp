#pragma once

#include "algorithms/job.hpp"
#include "algorithms/member_check.hpp"
#include "algorithms/verdict.hpp"
#include "tiles/text.hpp"

#include <set>

namespace tileinv {

/// Gathers the verdicts on a stack's members from all threads.
class Outcomes {
public:
    explicit Outcomes(Job& job) : job_(job) {}

    void add(MemberFigures worst, std::span<const Index> failed) {
        const std::lock_guard lock(mutex_);
        job_.report.residual = std::max(job_.report.residual, worst.residual);
        job_.report.condition = std::max(job_.report.condition, worst.condition);
        failed_.insert(failed.begin(), failed.end());
    }

    void refuse(Index member, const InputError& error) {
        const std::lock_guard lock(mutex_);
        if (bad_input_.empty() || member < first_bad_) {
            first_bad_ = member;
            bad_input_ = error.what();
        }
    }

    void conclude(const Matrix& stack) {
        if (!bad_input_.empty()) {
            throw InputError(bad_input_);
        }
        Report& report = job_.report;
        if (report.residual >= quiet_residual) {
            report.warnings.push_back(digits_warning(report.residual) + ", in the worst member");
        }
        if (failed_.empty()) {
            return;
        }
        constexpr Index most_named = 100;
        const std::vector<Index> named(failed_.begin(),
                                       std::next(failed_.begin(), std::min(most_named, std::ssize(failed_))));
        const std::string gaps = stack.gaps();
        const std::string message =
            fmt::format("{} of the {} members of {} are singular to working precision, or failed their "
                        "check: {}{} (counting from 0).{}",
                        failed_.size(), report.count, stack.label, fmt::join(named, ", "),
                        std::ssize(failed_) > most_named ? " and more" : "", gaps.empty() ? "" : " " + gaps);
        if (!job_.options.force) {
            throw SingularError(message + " --force writes the others, and NaN for these.");
        }
        report.passed = false;
        report.warnings.push_back(message + " They are written as NaN.");
    }

private:
    Job& job_;
    std::mutex mutex_;
    std::set<Index> failed_;
    Index first_bad_ = 0;
    std::string bad_input_;
};

} // namespace tileinv
