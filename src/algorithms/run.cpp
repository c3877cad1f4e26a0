#include "algorithms/run.hpp"

#include "codelets/cpu_blas.hpp"
#include "runtime/allocation.hpp"
#include "runtime/schedule.hpp"
#include "runtime/simulation.hpp"
#include "runtime/starpu_executor.hpp"
#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Reduction = Ranks::Reduction;

/// Damage that is found this often, with no headway between, is the disk's fault.
constexpr int most_setbacks = 4;
/// Below this, waking OpenBLAS's threads takes longer than they save.
constexpr double flops_for_threads = 1e7;

} // namespace

void describe(const Plan& plan, Resources& resources) {
    resources.gpus = static_cast<int>(plan.gpus.size()) * plan.ranks;
    resources.cpus = plan.cpus;
    resources.ranks = plan.ranks;
    resources.cpu_share =
        static_cast<double>(std::ranges::count(plan.owners, host)) / static_cast<double>(plan.owners.size());
    resources.tile_width = plan.width;
    resources.gemm = plan.gpus.empty() || plan.gpus[0].setup.gemm == Gemm::native ? Gemm::native : Gemm::int8;
    resources.peak_host_bytes = plan.host_bytes;
    resources.peak_gpu_bytes =
        plan.gpus.empty() ? 0 : std::ranges::max(plan.gpus, {}, &Plan::Device::bytes).bytes;
}

void add_traffic(const Totals& totals, Resources& resources) {
    resources.scratch_bytes_written += totals.scratch_written;
    resources.scratch_bytes_read += totals.scratch_read;
    resources.bytes_to_gpu += totals.of(Lane::upload);
    resources.bytes_from_gpu += totals.of(Lane::download);
    resources.network_bytes += totals.of(Lane::send);
}

Run::Run(Job& job, Workload workload, const std::vector<Operand>& operands, const Destination& destination,
         Factors& factors, std::vector<Block> arrays)
    : job_(job), factors_(factors), arrays_(std::move(arrays)), delivery_(job, destination),
      originals_(job, operands) {
    for (const Operand& operand : operands) {
        reader_bytes_ = std::max(reader_bytes_, operand.matrix->buffer_bytes);
    }
    // An earlier run's partial output is of use as long as its store is there.
    const fs::path store = delivery_.has_file() ? delivery_.store_path(0, job.ranks.rank) : "";
    const bool has_store =
        !store.empty() && job.ranks.reduced(Reduction::max, Index{fs::exists(store) ? 1 : 0}) != 0;
    delivery_.keep_partial(has_store);
    reads_files_ = delivery_.has_file() && !is_in_ram(folder_of(delivery_.needs()[0].path));
    workload_.checkpoint = job.options.checkpoint || has_store;
    workload_ = completed(std::move(workload));
    placement_ = job.place(workload_, delivery_.needs(), 0, true);
    settle();
    delivery_.start_reserving();
    if (plan().stores) {
        hashes_ = true;
        originals_.start_hashing();
    }
    job.book(&Seconds::start);
}

Run::~Run() {
    if (checkpoints_) {
        delivery_.keep_partial(checkpoints_->has_work());
    }
}

Workload Run::completed(Workload workload) const {
    workload.in_place = !arrays_.empty();
    workload.checkpoint = workload_.checkpoint;
    workload.files = reads_files_;
    workload.ram_files = delivery_.has_file() && !reads_files_;
    workload.reader_bytes = reader_bytes_;
    return workload;
}

/// Takes the plan's memory, and starts what can start beside the scan.
void Run::settle() {
    site_.reset();
    tiling_.emplace(workload_.shape, plan().width);
    job_.ranks.together([&] {
        if (plan().stores) {
            const Index bytes =
                Store::bytes_for(*tiling_, Checkpoints::contents(workload_.sweeps(*tiling_), *tiling_, plan(),
                                                                 job_.ranks.rank));
            std::vector<DiskNeed> needs = job_.ranks.rank == 0 ? delivery_.needs() : std::vector<DiskNeed>{};
            needs.push_back({"scratch", delivery_.store_path(0, job_.ranks.rank), bytes});
            require_space(needs);
            if (is_in_ram(delivery_.scratch_folder()) &&
                needs.back().missing_bytes() + plan().host_bytes > available_memory()) {
                fail<ResourceError>(
                    "{} is in memory, which has no room for {} of scratch: put --scratch on a disk",
                    delivery_.scratch_folder().string(), format_bytes(bytes));
            }
        }
        site_.emplace(plan(), *tiling_, job_.ranks.rank, arrays_);
        originals_.attach(plan(), *tiling_, *site_);
        originals_.forget();
        originals_.restage(plan().width, delivery_.scratch_folder());
    });
    if (!plan().is_inline) {
        starting_ = job_.beside(
            [this, first = placement_] { return start(first.complete ? first.complete() : first); });
    }
}

Placement Run::start(const Placement& placement) {
    std::future<void> pinning;
    if (!placement.gpus.empty() && placement.plan.staging_threads == 0) {
        pinning = std::async(std::launch::async, [&] { site_->pin(*placement.gpus[0], job_.threads); });
    }
    job_.engine()->start(job_.threads, placement.gpus);
    if (pinning.valid()) {
        pinning.get();
    }
    return placement;
}

void Run::finish_starting() {
    job_.ranks.together([&] {
        const Placement started = starting_.valid() ? starting_.get() : Placement{};
        if (placement_.complete) {
            placement_ = started;
            tiling_.emplace(workload_.shape, plan().width);
            if (!started.warning.empty()) {
                job_.notify(started.warning);
            }
        }
    });
}

void Run::find_checkpoint() {
    if (hashes_ && !checkpoints_) {
        const Options& options = job_.options;
        const std::string choices =
            fmt::format("{} {} {} {} {} {}", name(options.structure), options.tile_width.value_or(0),
                        name(delivery_.matrix().type), name(delivery_.matrix().layout),
                        workload_.shape.operands.size(), job_.ranks.count);
        const std::uint64_t hash = checksum(std::as_bytes(std::span(choices)), originals_.hash());
        checkpoints_.emplace(job_, delivery_.store_path(hash, job_.ranks.rank), hash, factors_.pivots);
    }
}

bool Run::was_found_general() {
    find_checkpoint();
    return checkpoints_ && checkpoints_->stored_general();
}

void Run::replan(const Workload& workload) {
    const bool changed = workload.shape.lower_panels != workload_.shape.lower_panels;
    workload_ = completed(workload);
    Choices choices = choices_of(job_.options);
    if (checkpoints_ && checkpoints_->stored_width() > 0 && checkpoints_->stored_width() != plan().width) {
        choices.width = checkpoints_->stored_width();
        workload_.checkpoint = true;
        try {
            placement_.plan = make_plan(workload_, placement_.machine, choices);
        } catch (const ResourceError& error) {
            fail<ResourceError>("the checkpoint {} cannot be resumed here: {}. Or delete it to start afresh",
                                checkpoints_->path().string(), error.what());
        }
        settle();
    } else if (changed) {
        // Resident tiles lie side by side, so their width can still change.
        if (plan().resident && !plan().stores && plan().ranks == 1 && !plan().gpus.empty()) {
            workload_.settled = true;
            choices.pinned = plan().staging_threads == 0;
            placement_.plan = make_plan(workload_, placement_.machine, choices);
        }
        tiling_.emplace(workload_.shape, plan().width);
    }
}

void Run::compute(const Workload& workload, Structure structure, const ResultCheck& check) {
    check_ = &check;
    find_checkpoint();
    finish_starting();
    replan(workload);
    finish_starting();
    sweeps_ = workload_.sweeps(*tiling_);
    output_checksums_.resize(tiling_->count());
    delivery_.prepare(plan().resident);
    if (checkpoints_ || plan().ranks > 1) {
        delivery_.finish_reserving();
    }
    if (checkpoints_) {
        checkpoints_->open(sweeps_, *tiling_, plan(), structure);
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
    job_.ranks.together([&] { site_->open_gpus(placement_.gpus); });
    factors_.forget_places();
    check_->start();
    const Span results = sweeps_.back().tiles(*tiling_);
    if (from.sweep + 1 == std::ssize(sweeps_)) {
        from.position = std::clamp(from.position, results.begin, results.end);
        reread_output({results.begin, from.position}, true);
    }
    const Bindings bindings{*site_, *this, job_.ranks};
    const auto submit_to = [&](Executor& executor) {
        submit_sweeps(sweeps_, from, {plan(), *tiling_, executor, &bindings, [&](int operand) {
                                          return originals_.is_loaded(operand);
                                      }});
    };
    std::optional<BlasThreads> blas_threads;
    if (job_.engine() != nullptr) {
        blas_threads.emplace(plan().blas_threads());
    } else if (workload_.flops < flops_for_threads) {
        blas_threads.emplace(1, true);
    }
    if (plan().is_inline) {
        job_.progress("compute", 0);
        InlineExecutor executor;
        submit_to(executor);
        return;
    }

    const Simulation rest = simulate(workload_, placement_.machine, plan(), from);
    const double all_flops = from.sweep + from.position > 0
                                 ? simulate(workload_, placement_.machine, plan()).totals.flops
                                 : rest.totals.flops;
    const double skipped = 1 - rest.totals.flops / all_flops;
    if (job_.report.expected_seconds == 0 && skipped > 0) {
        job_.notify(fmt::format("resuming from the checkpoint, {:.0f}% of the way through", 100 * skipped));
    }
    job_.report.resumed_fraction =
        job_.report.expected_seconds == 0 ? skipped : std::min(skipped, job_.report.resumed_fraction);
    job_.report.expected_seconds = rest.seconds;

    Totals totals;
    {
        const std::shared_ptr<void> connection = job_.ranks.connect();
        job_.ranks.together([&] {
            const auto poll = [&](double flops) {
                job_.progress("compute", std::min(skipped + flops * plan().ranks / all_flops, 1.0));
            };
            const auto executor =
                make_starpu_executor({*job_.engine(), placement_.gpus, plan().cpu_workers(), plan().streams,
                                      plan().ranks > 1, poll, job_.trace()});
            submit_to(*executor);
            totals = executor->finish();
        });
    }
    job_.ranks.reduce(Reduction::sum, totals.bytes);
    totals.scratch_read = job_.ranks.reduced(Reduction::sum, totals.scratch_read);
    totals.scratch_written = job_.ranks.reduced(Reduction::sum, totals.scratch_written);
    add_traffic(totals, job_.report);
    const GemmFlops flops = site_->gpu_flops();
    job_.report.int8_fraction = flops.int8 / std::max(flops.all, 1.0);
    job_.report.gemm = flops.int8 > 0 ? Gemm::int8 : Gemm::native;
    // Some network file systems let one node's writes undo another's on the same page.
    if (plan().ranks > 1 && delivery_.has_file()) {
        job_.ranks.together([&] { delivery_.sync(); });
        reread_output({from.sweep + 1 == std::ssize(sweeps_) ? from.position : results.begin, results.end},
                      false);
    }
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
            const Block block = site_->spare_block(tile);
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
    const Index first = (*tiling_)[tile].columns.begin;
    if (check_->permuted) {
        return [places = factors_.places().subspan(first)](Index j) { return places[j]; };
    }
    return [first](Index j) { return first + j; };
}

void Run::load(Index sweep, Index tile, Block into) {
    if (sweep == original) {
        originals_.load(tile, into);
    } else {
        checkpoints_->load(sweep, tile, into);
    }
}

void Run::deliver(Index tile, Block result) {
    if (check_->permuted && plan().sorts_early) {
        sorter_.add((*tiling_)[tile].columns, arrays_[0], factors_.places(), job_.threads);
    }
    if (delivery_.waits() || (*tiling_)[tile].operand == probes_operand) {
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
    if (!arrays_.empty()) {
        if (check_->permuted && !plan().sorts_early) {
            permute_columns(arrays_[0], factors_.places(), job_.threads);
        }
    } else if (delivery_.waits()) {
        const Span results = sweeps_.back().tiles(*tiling_);
        for (Index tile = results.begin; tile < results.end && (*tiling_)[tile].operand != probes_operand;
             ++tile) {
            delivery_.write(site_->spare_block(tile), places_of(tile));
        }
    }
    delivery_.publish();
    discard_work();
}

void Run::discard_work() {
    if (!checkpoints_) {
        return;
    }
    checkpoints_->discard();
    // An earlier try may have had more ranks.
    std::error_code ignored;
    for (int rank = job_.ranks.count; delivery_.has_file() && job_.ranks.rank == 0 &&
                                      fs::remove(delivery_.store_path(0, rank), ignored);) {
        ++rank;
    }
}

} // namespace tileinv
