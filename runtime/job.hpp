#pragma once

#include "io/file.hpp"
#include "runtime/planner/survey.hpp"
#include "runtime/trace.hpp"
#include "tiles/matrix.hpp"

#include <future>

namespace tileinv {

/// One call of the API: its options, its turn on the machine, its clock and its report.
class Job {
    /// Counts the calls in progress. A child that is forked during one inherits locks that nobody will
    /// release.
    struct Call {
        Call();
        Call(const Call&) = delete;
        Call& operator=(const Call&) = delete;
        ~Call();
    } call_;

public:
    /// Refuses options that make no sense.
    explicit Job(const Options& options, Ranks& ranks = alone());
    static Ranks& alone();

    const Options& options;
    Ranks& ranks;
    const int threads;
    Report report;

    /// The arithmetic for operands that are complex or not.
    Scalar arithmetic(bool complex) const;
    /// Starts the report of a job on n rows that were read in `layout`, and refuses a real result for complex
    /// arithmetic.
    void describe(Operation operation, Index n, Layout layout, Scalar result, Scalar arithmetic);
    PlannedMachine place(const Workload& workload, const std::vector<DiskNeed>& files, int imagined_ranks = 0,
                         bool may_be_incomplete = false);
    /// Null for a tiny job.
    Engine* engine() const { return engine_.get(); }
    Trace* trace() const { return trace_.get(); }

    /// Tells the caller, at most ten times a second. Throws Cancelled if it says stop.
    /// Without `seconds_left`, the phase is taken to keep its pace.
    void progress(const char* phase, double fraction, std::optional<double> seconds_left = {});
    /// Runs `work` on another thread. A job without other ranks hears of a failure at its next `progress`.
    template <class Work>
    auto beside(Work work) {
        return std::async(std::launch::async, [this, work = std::move(work)] {
            try {
                return work();
            } catch (...) {
                interrupt();
                throw;
            }
        });
    }
    /// Lets other jobs have the machine until the next `place`.
    void end_turn();
    void notify(const std::string& text);
    /// Books the time since the last call to a phase.
    void book(double Seconds::*phase);
    /// `flops` are real ones.
    Report finish(double flops);

private:
    void interrupt();

    std::shared_ptr<Engine> engine_;
    std::unique_lock<std::mutex> turn_;
    std::unique_ptr<Trace> trace_;
    std::exception_ptr interruption_;
    std::mutex interrupting_;
    Stopwatch total_;
    Stopwatch lap_;
    Stopwatch since_progress_;
    Stopwatch in_phase_;
    std::string_view phase_;
    double first_fraction_ = 0;
};

} // namespace tileinv
