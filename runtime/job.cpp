#include "runtime/job.hpp"

#include "runtime/host_limits.hpp"
#include "tiles/text.hpp"

#include <unistd.h>

namespace tileinv {

namespace {

std::atomic<int> calls = 0;         // NOLINT(*-non-const-global-variables): they are the process's
std::atomic<pid_t> calling_process; // NOLINT(*-non-const-global-variables)

int threads_for(const Options& options, Ranks& ranks) {
    // More than this for each core would only mislead the plan.
    constexpr int most_a_core = 8;
    const int share = allocated_cpus(ranks.count > 1 ? ranks.sharers(affinity_key()).count : 1);
    const int wanted = options.cpus ? std::min(*options.cpus, most_a_core * usable_cpus()) : share;
    return static_cast<int>(ranks.reduced(Ranks::Reduction::min, Index{affordable_threads(wanted)}));
}

void validate(const Options& options) {
    if (options.cpus.value_or(1) < 1 || options.gpus.value_or(0) < 0 || options.tile_width.value_or(1) < 1) {
        fail<InputError>("--cpus and --tile-width must be at least 1, and --gpus at least 0");
    }
    if (options.gpus > 0 && Engine::is_inherited()) {
        fail<ResourceError>(
            "this process was forked while tileinv's workers ran, so it cannot use a GPU: start a "
            "new program instead, or fork ahead of the first call");
    }
    if (const double share = options.cpu_share.value_or(0); !(share >= 0 && share < 1)) {
        fail<InputError>("--cpu-share must be at least 0 and below 1");
    }
    if (std::error_code error; !options.scratch.empty() && !fs::is_directory(options.scratch, error)) {
        fail<InputError>("the scratch folder {} does not exist", options.scratch);
    }
    if (!std::isfinite(options.scale) || options.scale == 0) {
        fail<InputError>("--scale must be a finite number other than 0");
    }
    for (std::size_t i = 0; i < options.shift.size(); ++i) {
        if (!std::isfinite(std::abs(options.shift[i]))) {
            fail<InputError>("entry {} of the shift (counting from 0) is NaN, Inf or missing", i);
        }
    }
}

} // namespace

Job::Call::Call() {
    if (calls > 0 && calling_process != getpid()) {
        fail<InputError>(
            "this process was forked during a call of tileinv, so it cannot make one: fork between "
            "calls, or start a new program");
    }
    calling_process = getpid();
    ++calls;
}

Job::Call::~Call() { --calls; }

Job::Job(const Options& options, Ranks& ranks)
    : options(options), ranks(ranks), threads(threads_for(options, ranks)) {
    ranks.together([&] {
        validate(options);
        if (!options.trace.empty()) {
            trace_ = std::make_unique<Trace>(
                ranks.rank == 0 ? options.trace : fmt::format("{}.{}", options.trace, ranks.rank));
        }
    });
    report.cpus = threads;
}

Ranks& Job::alone() {
    static Ranks single;
    return single;
}

Scalar Job::arithmetic(bool complex) const {
    const bool complex_shift =
        std::ranges::any_of(options.shift, [](Complex value) { return value.imag() != 0; });
    return scalar_with(complex || complex_shift, options.precision == Precision::single_precision);
}

void Job::describe(Operation operation, Index n, Layout layout, Scalar result, Scalar arithmetic) {
    if (is_complex(arithmetic) && !is_complex(result)) {
        fail<InputError>("the result is complex, and {} cannot hold it", name(result));
    }
    report.operation = operation;
    report.n = n;
    report.type = result;
    report.layout = layout;
}

PlannedMachine Job::place(const Workload& workload, const std::vector<DiskNeed>& files, int imagined_ranks,
                          bool may_be_incomplete) {
    // StarPU's workers allow no more, and planning for thousands would take minutes.
    if (constexpr int most_gpus = 60; imagined_ranks > 0 && options.gpus > most_gpus) {
        fail<InputError>(
            "--gpus counts the GPUs of one rank, which drives at most {}: give the nodes as --ranks",
            most_gpus);
    }
    const int cpus = imagined_ranks > 0 ? options.cpus.value_or(threads) : threads;
    Request request{options, ranks, cpus, 0, imagined_ranks, may_be_incomplete};
    for (const DiskNeed& file : files) {
        request.ram_file_bytes += is_in_ram(folder_of(file.path)) ? file.missing_bytes() : 0;
    }
    if (!engine_ && !is_tiny(workload, request)) {
        engine_ = Engine::shared();
        turn_ = engine_->take_turn();
    }
    PlannedMachine planned = tileinv::place(workload, request, engine_.get());
    if (!planned.warning.empty()) {
        notify(planned.warning);
    }
    return planned;
}

void Job::interrupt() {
    const std::lock_guard lock(interrupting_);
    interruption_ = std::current_exception();
}

void Job::progress(const char* phase, double fraction, std::optional<double> seconds_left) {
    if (const std::lock_guard lock(interrupting_); interruption_ && ranks.count == 1) {
        std::rethrow_exception(interruption_);
    }
    const bool is_new = phase_ != phase || fraction < first_fraction_;
    if (!options.progress || (!is_new && since_progress_.seconds() < 0.09)) {
        return;
    }
    if (is_new) {
        phase_ = phase;
        first_fraction_ = fraction;
        in_phase_.lap();
    }
    since_progress_.lap();
    const double done = fraction - first_fraction_;
    if (!options.progress(
            {phase, fraction,
             seconds_left.value_or(done > 0 ? in_phase_.seconds() * (1 - fraction) / done : -1)})) {
        throw Cancelled();
    }
}

void Job::notify(const std::string& text) {
    if (options.notice) {
        options.notice(text);
    }
    report.notices.push_back(text);
}

void Job::book(double Seconds::*phase) {
    const double seconds = lap_.lap();
    report.seconds.*phase += seconds;
    if (trace_) {
        const char* name = phase == &Seconds::start     ? "start"
                           : phase == &Seconds::scan    ? "scan"
                           : phase == &Seconds::compute ? "compute"
                                                        : "finish";
        trace_->add(name, "phases", trace_->now() - seconds);
    }
}

void Job::end_turn() {
    turn_ = {};
    engine_.reset();
}

Report Job::finish(double flops) {
    end_turn();
    book(&Seconds::finish);
    report.seconds.total = total_.seconds();
    report.tflops = flops * (1 - report.resumed_fraction) / report.seconds.total / 1e12;
    if (trace_) {
        trace_->write();
    }
    return std::move(report);
}

} // namespace tileinv
