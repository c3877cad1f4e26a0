#include "runtime/run.hpp"

#include "codelets/cpu/cpu_blas.hpp"
#include "runtime/eta.hpp"
#include "runtime/resources.hpp"
#include "runtime/schedule.hpp"
#include "runtime/starpu_executor.hpp"
#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Reduction = Ranks::Reduction;

/// Damage that is found this often, with no headway between, is the disk's fault.
constexpr int most_setbacks = 4;
/// With less, waking one of OpenBLAS's threads takes longer than it saves.
constexpr double flops_a_thread = 4e7;

} // namespace

Run::Run(Job& job, Workload workload, const std::vector<Operand>& operands, const Destination& destination,
         Factors& factors, std::vector<Block> arrays)
    : job_(job), factors_(factors), delivery_(job, destination), originals_(job, operands),
      lease_(job, delivery_, completed(std::move(workload), operands), std::move(arrays)) {
    take_lease();
    // A RAM file waits for the final plan, and leaves the cores to the scan.
    if (!lease_.workload().ram_files) {
        delivery_.start_reserving();
    }
    if (plan().stores) {
        hashes_ = true;
        originals_.start_hashing();
    }
    job.book(&Seconds::start);
}

Run::~Run() {
    if (checkpoints_) {
        delivery_.keep_partial(checkpoints_->has_work() || checkpoints_->spares_another());
    }
}

Workload Run::completed(Workload workload, const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
        workload.reader_bytes = std::max(workload.reader_bytes, operand.matrix->buffer_bytes);
    }
    // An earlier run's partial output is of use as long as its store is there.
    const fs::path store = delivery_.has_file() ? delivery_.store_path(0, job_.ranks.rank) : "";
    const bool has_store =
        !store.empty() && job_.ranks.reduced(Reduction::max, std::ssize(Checkpoints::stores_at(store))) != 0;
    delivery_.keep_partial(has_store);
    workload.checkpoint = job_.options.checkpoint || has_store;
    return workload;
}

void Run::take_lease() {
    job_.ranks.together([&] {
        originals_.attach(plan(), tiling(), lease_.memory());
        originals_.forget();
        originals_.restage(plan().width, delivery_.scratch_folder());
    });
    lease_.begin_starting();
}

void Run::find_checkpoint() {
    if (hashes_ && !checkpoints_) {
        const Options& options = job_.options;
        const std::string choices =
            fmt::format("{} {} {} {} {} {}", name(options.structure), options.tile_width.value_or(0),
                        name(delivery_.matrix().type), name(delivery_.matrix().layout),
                        lease_.workload().shape.operands.size(), job_.ranks.count);
        const std::uint64_t hash =
            checksum(std::as_bytes(std::span(choices)), originals_.hash() + fresh_starts_);
        checkpoints_.emplace(job_, delivery_.store_path(hash, job_.ranks.rank), hash, factors_.pivots);
    }
}

bool Run::was_found_general() {
    find_checkpoint();
    return checkpoints_ && checkpoints_->stored_general();
}

void Run::replan(const Workload& workload) {
    lease_.finish_starting();
    lease_.adapt_to(workload);
    if (!checkpoints_ || checkpoints_->stored_width() == 0 || checkpoints_->stored_width() == plan().width) {
        return;
    }
    try {
        lease_.insist_on(checkpoints_->stored_width());
    } catch (const ResourceError& error) {
        fail<ResourceError>("the checkpoint {} cannot be resumed here: {}. Or delete it to start afresh",
                            checkpoints_->path().string(), error.what());
    }
    take_lease();
    lease_.finish_starting();
}

Block Run::array_to_scan_late() {
    // A scan that comes first hides the GPU's start, unless it is much the longer.
    constexpr Index bytes_that_outlast_a_start = Index{48} << 30;
    const PlannedMachine& planned = lease_.planned();
    const bool may_pay = planned.complete ? lease_.memory().tiles().bytes() >= bytes_that_outlast_a_start
                                          : !plan().gpus.empty();
    return lease_.workload().in_place && may_pay ? originals_.load_whole(0, "scan") : Block{};
}

bool Run::can_scan_late(const Workload& workload) {
    replan(workload);
    return plan().late_scan_threads > 0;
}

void Run::scan(Index tile) {
    late_scan_(lease_.memory().spare_block(tile), tiling()[tile].columns.begin, plan().late_scan_threads);
}

void Run::compute(const Workload& workload, Structure structure, ResultCheck check, LateScan late_scan) {
    check_ = std::move(check);
    late_scan_ = std::move(late_scan);
    find_checkpoint();
    replan(workload);
    sweeps_ = lease_.workload().sweeps(tiling());
    output_checksums_.resize(tiling().count());
    if (lease_.workload().ram_files) {
        // A mapped file is resident memory, so it must fit in a budget that the user has set.
        const auto resident = static_cast<std::uint64_t>(plan().host_bytes + delivery_.needs()[0].bytes);
        delivery_.start_reserving(plan().maps_ram_output() &&
                                  resident <= job_.options.host_memory.value_or(resident));
    }
    delivery_.prepare(plan().resident);
    if (checkpoints_ || plan().ranks > 1) {
        delivery_.finish_reserving();
    }
    if (checkpoints_) {
        checkpoints_->open(sweeps_, tiling(), plan(), structure);
        job_.report.scratch_bytes =
            job_.ranks.reduced(Reduction::sum, static_cast<Index>(fs::file_size(checkpoints_->path())));
    }
    describe(plan(), job_.report);
    job_.book(&Seconds::scan);

    for (int setbacks = 0;;) {
        try {
            go_from(checkpoints_ ? checkpoints_->resume() : Checkpoint{});
            break;
        } catch (const DamagedTile& damage) {
            if (++setbacks == most_setbacks || !checkpoints_) {
                fail<ResourceError>("{}: the disk is not returning what was written to it", damage.what());
            }
            job_.notify(fmt::format("{}: going back to before it", damage.what()));
            originals_.forget();
        }
    }
    job_.ranks.reduce(Reduction::sum, std::span(reinterpret_cast<double*>(factors_.pivots.values.data()),
                                                2 * factors_.pivots.values.size()));
    job_.book(&Seconds::compute);
}

void Run::go_from(Checkpoint from) {
    job_.ranks.together([&] { lease_.memory().open_gpus(lease_.planned().gpus); });
    factors_.forget_places();
    sorter_ = {};
    check_.start();
    const Span results = sweeps_.back().tiles(tiling());
    if (from.sweep + 1 == std::ssize(sweeps_)) {
        // A result is judged before it is narrowed, so narrow tiles that are already out cannot be judged.
        const bool narrows = is_single(delivery_.matrix().type) && !is_single(tiling().type()) &&
                             !lease_.workload().shape.product;
        from.position = narrows ? results.begin : std::clamp(from.position, results.begin, results.end);
        reread_output({results.begin, from.position}, true);
    }
    const Bindings bindings{lease_.memory(), *this, job_.ranks};
    const auto submit_to = [&](Executor& executor) {
        const auto loaded = [&](int operand) {
            return lease_.workload().in_place || originals_.is_loaded(operand);
        };
        submit_sweeps(sweeps_, from,
                      {plan(), tiling(), executor, &bindings, loaded, static_cast<bool>(late_scan_)});
    };
    // A tiny job has no turn on the machine, so it leaves the count to any job that has.
    const bool is_small = plan().is_inline && !lease_.workload().shape.product;
    const double worthwhile = is_small ? 1 + lease_.workload().flops / flops_a_thread : INFINITY;
    const BlasThreads blas_threads(static_cast<int>(std::min<double>(plan().blas_threads(), worthwhile)),
                                   job_.engine() == nullptr);
    if (plan().is_inline) {
        job_.progress("compute", 0);
        InlineExecutor executor;
        submit_to(executor);
        return;
    }
    report_work(run_on_workers(from, submit_to));
    // Some network file systems let one node's writes undo another's on the same page.
    if (plan().ranks > 1 && delivery_.has_file()) {
        job_.ranks.together([&] { delivery_.sync(); });
        reread_output({from.sweep + 1 == std::ssize(sweeps_) ? from.position : results.begin, results.end},
                      false);
    }
}

Totals Run::run_on_workers(Checkpoint from, const std::function<void(Executor&)>& submit_to) {
    const PlannedMachine& planned = lease_.planned();
    const auto simulate_from = [&](Checkpoint start) {
        return simulate(lease_.workload(), planned.machine, plan(), start);
    };
    const Simulation rest = simulate_from(from);
    const double all_flops = (from.sweep + from.position > 0 ? simulate_from({}) : rest).totals.flops;
    const double skipped = 1 - rest.totals.flops / all_flops;
    Report& report = job_.report;
    const bool is_first_go = std::exchange(report.expected_seconds, rest.seconds) == 0;
    report.resumed_fraction = is_first_go ? skipped : std::min(skipped, report.resumed_fraction);
    if (is_first_go && skipped > 0) {
        job_.notify(fmt::format("resuming from the checkpoint, {:.0f}% of the way through", 100 * skipped));
    }

    const Stopwatch watch;
    const auto poll = [&](double flops) {
        const double done = std::min(flops * plan().ranks / std::max(rest.totals.flops, 1.0), 1.0);
        job_.progress("compute", skipped + done * (1 - skipped), seconds_left(rest, done, watch.seconds()));
    };
    const std::shared_ptr<void> connection = job_.ranks.connect();
    Totals totals;
    job_.ranks.together([&] {
        const auto executor = make_starpu_executor({*job_.engine(), planned.gpus, plan().cpu_workers(),
                                                    plan().streams, plan().ranks > 1, poll, job_.trace()});
        submit_to(*executor);
        totals = executor->finish();
    });
    return totals;
}

void Run::report_work(Totals totals) {
    job_.ranks.reduce(Reduction::sum, totals.bytes);
    totals.scratch_read = job_.ranks.reduced(Reduction::sum, totals.scratch_read);
    totals.scratch_written = job_.ranks.reduced(Reduction::sum, totals.scratch_written);
    add_traffic(totals, job_.report);
    GpuFlops flops = lease_.memory().gpu_flops();
    for (double* count : {&flops.int8, &flops.skipped, &flops.products, &flops.triangular, &flops.moduli}) {
        *count = job_.ranks.reduced(Reduction::sum, *count);
    }
    describe(flops, job_.report);
}

void Run::reread_output(Span positions, bool add_to_check) {
    const Matrix& output = delivery_.matrix();
    for (const Span round : split(positions, plan().ranks)) {
        job_.ranks.together([&] {
            job_.progress("reread", static_cast<double>(round.begin - positions.begin) /
                                        static_cast<double>(positions.size()));
            const Index tile =
                round.begin + (job_.ranks.rank + plan().ranks - plan().rank_of(round.begin)) % plan().ranks;
            if (tile >= round.end) {
                return;
            }
            const Block block = lease_.memory().spare_block(tile);
            delivery_.read_back(block, places_of(tile));
            const std::uint64_t found =
                checksum(block.rows_in({0, output.rows}), output.type, 0, job_.threads);
            if (checkpoints_) {
                checkpoints_->verify_output(tile, found);
            } else if (found != output_checksums_[tile]) {
                throw DamagedTile(fmt::format("tile {} of the output is damaged", tile));
            }
            if (add_to_check) {
                check(tile, block);
            }
        });
    }
}

Delivery::Places Run::places_of(Index tile) {
    if (check_.permuted) {
        return [own = places(tile)](Index j) { return own[j]; };
    }
    return [first = tiling()[tile].columns.begin](Index j) { return first + j; };
}

std::span<const Index> Run::places(Index tile) {
    return factors_.places().subspan(tiling()[tile].columns.begin, tiling()[tile].columns.size());
}

void Run::check(Index tile, Block result) {
    const Delivery::Places own = places_of(tile);
    const Index first = tiling()[tile].columns.begin;
    const bool scattered = plan().sorting == Sorting::in_download;
    check_.add(tiling()[tile], {result, own, [&](Index j) { return scattered ? own(j) - first - j : 0; }});
}

void Run::load(Index sweep, Index tile, Block into) {
    if (sweep == original) {
        originals_.load(tile, into);
    } else {
        checkpoints_->load(sweep, tile, into);
    }
}

void Run::deliver(Index tile, Block result) {
    if (plan().sorting == Sorting::early) {
        sorter_.add(tiling()[tile].columns, lease_.memory().tiles(), factors_.places(), job_.threads);
    }
    if (delivery_.waits() || tiling()[tile].operand == probes_operand) {
        return;
    }
    delivery_.write(result, places_of(tile));
    const Matrix& output = delivery_.matrix();
    if (output.durable() && (checkpoints_ || plan().ranks > 1)) {
        output_checksums_[tile] = checksum(result.rows_in({0, output.rows}), output.type, 0, job_.threads);
    }
    if (output.durable() && checkpoints_) {
        delivery_.sync();
        checkpoints_->record_output(tile, output_checksums_[tile]);
    }
}

void Run::publish() {
    if (lease_.workload().in_place) {
        if (plan().sorting == Sorting::afterwards) {
            permute_columns(lease_.memory().tiles(), factors_.places(), job_.threads);
        }
    } else if (delivery_.waits()) {
        const Span results = sweeps_.back().tiles(tiling());
        for (Index tile = results.begin; tile < results.end && tiling()[tile].operand != probes_operand;
             ++tile) {
            delivery_.write(lease_.memory().spare_block(tile), places_of(tile));
        }
    }
    delivery_.publish();
    discard_work();
    // The output exists, so no other job's work towards it is of use. Such a job may have had more ranks.
    if (checkpoints_ && delivery_.has_file()) {
        for (int rank = job_.ranks.rank; Checkpoints::remove_stores_at(delivery_.store_path(0, rank));
             rank += job_.ranks.count) {
        }
    }
}

void Run::start_afresh() {
    discard_work();
    checkpoints_.reset();
    ++fresh_starts_;
}

void Run::discard_work() {
    if (checkpoints_) {
        checkpoints_->discard();
    }
}

} // namespace tileinv
