#include "runtime/run.hpp"

#include "runtime/execute.hpp"
#include "runtime/on_card.hpp"
#include "runtime/resources.hpp"
#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Reduction = Ranks::Reduction;
using Medium = Workload::Medium;

/// Damage that is found this often, with no headway between, is the disk's fault.
constexpr int most_setbacks = 4;

std::vector<Block> arrays_of(const std::vector<Operand>& operands) {
    std::vector<Block> arrays(operands.size());
    std::ranges::transform(operands, arrays.begin(), &Operand::array);
    return arrays;
}

} // namespace

Run::Run(Job& job, Workload workload, const std::vector<Operand>& operands, const Destination& destination,
         Pivots& pivots)
    : job_(job), pivots_(pivots), delivery_(job, destination), originals_(job, operands),
      lease_(job, delivery_, completed(std::move(workload), operands), arrays_of(operands)) {
    guard([&] { take_lease(); });
    // A RAM file waits for the final plan, and leaves the cores to the scan.
    if (lease_.workload().medium != Medium::ram_file) {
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
    if (!workload.shape.is_product()) {
        choose_card(workload, operands[0]);
    }
    return workload;
}

void Run::choose_card(Workload& workload, const Operand& panels) {
    const Matrix& a = *panels.matrix;
    workload.card = !panels.array.empty() || workload.checkpoint
                        ? panels.array.card
                        : card_to_work_on(job_, a, a.rows * a.columns * size_of(workload.shape.type));
    if (workload.card == nullptr && panels.array.empty() && !workload.checkpoint) {
        workload.card = card_to_widen_on(job_, a, workload.shape.type);
    }
    if (a.card() != nullptr && workload.card == nullptr) {
        job_.notify(
            fmt::format("{} passes through host memory, since its GPU has no room to work on it there, or "
                        "the options ask for other workers or a checkpoint",
                        a.label));
    }
    // A card takes a whole result far faster than its columns one by one.
    if ((workload.card != nullptr && workload.result == 0) || delivery_.matrix().card() != nullptr) {
        delivery_.wait_for_verdict();
    }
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
            fmt::format("{} {} {} {} {} {}{}", name(options.structure), options.tile_width.value_or(0),
                        name(delivery_.matrix().type), name(delivery_.matrix().layout),
                        lease_.workload().shape.operands.size(), job_.ranks.count, lease_.workload().variant);
        const std::uint64_t hash =
            checksum(std::as_bytes(std::span(choices)), originals_.hash() + fresh_starts_);
        checkpoints_.emplace(job_, delivery_.store_path(hash, job_.ranks.rank), hash, pivots_);
    }
}

bool Run::had_come_to(const char* method) {
    find_checkpoint();
    return checkpoints_ && checkpoints_->stored_by(method);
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
    const bool may_pay = planned.complete ? lease_.tiling().shape().bytes() >= bytes_that_outlast_a_start
                                          : !plan().gpus.empty();
    return lease_.workload().is_in_place(0) && plan().on_card.empty() &&
                   tiling().shape().operands.size() == 1 && may_pay
               ? originals_.load_whole(0, "scan")
               : Block{};
}

bool Run::can_scan_late(const Workload& workload) {
    replan(workload);
    return plan().late_scan_threads > 0;
}

void Run::open_outputs(const char* method) {
    if (lease_.workload().medium == Medium::ram_file) {
        // A mapped file is resident memory, so it must fit in a budget that the user has set.
        const auto resident = static_cast<std::uint64_t>(plan().host_bytes + delivery_.needs()[0].bytes);
        delivery_.start_reserving(plan().maps_ram_output() &&
                                  resident <= job_.options.host_memory.value_or(resident));
    }
    delivery_.prepare(plan().resident || !lease_.workload().result);
    if (checkpoints_ || plan().ranks > 1) {
        delivery_.finish_reserving();
    }
    if (checkpoints_) {
        checkpoints_->open(sweeps_, tiling(), plan(), method);
        job_.report.scratch_bytes =
            job_.ranks.reduced(Reduction::sum, static_cast<Index>(fs::file_size(checkpoints_->path())));
    }
}

void Run::compute(const Workload& workload, const char* method, ResultCheck& check,
                  const LateScan& late_scan) {
    find_checkpoint();
    replan(workload);
    sweeps_ = lease_.workload().sweeps(tiling());
    open_outputs(method);
    describe(plan(), job_.report);
    job_.book(&Seconds::scan);

    for (int setbacks = 0;;) {
        try {
            go_from(checkpoints_ ? checkpoints_->resume() : Checkpoint{}, check, late_scan);
            break;
        } catch (const DamagedTile& damage) {
            if (++setbacks == most_setbacks || !checkpoints_) {
                fail<ResourceError>("{}: the disk is not returning what was written to it", damage.what());
            }
            job_.notify(fmt::format("{}: going back to before it", damage.what()));
            originals_.forget();
        }
    }
    job_.ranks.reduce(Reduction::sum,
                      std::span(reinterpret_cast<double*>(pivots_.values.data()), 2 * pivots_.values.size()));
    job_.book(&Seconds::compute);
}

Span Run::result_tiles() const {
    const std::optional<int> result = lease_.workload().result;
    return result ? tiling().tiles_of(*result) : Span{};
}

void Run::go_from(Checkpoint from, ResultCheck& check, const LateScan& late_scan) {
    job_.ranks.together([&] { lease_.memory().open_gpus(lease_.planned().gpus); });
    check.start();
    TileRouter router(
        job_, lease_,
        {originals_, checkpoints_ ? &*checkpoints_ : nullptr, pivots_, check, delivery_, late_scan});
    Span unwritten = result_tiles();
    if (from.sweep + 1 == std::ssize(sweeps_)) {
        // A result is judged whole and before it is narrowed, so tiles that are out in another form cannot be
        // judged.
        const bool narrows = is_single(delivery_.matrix().type) && !is_single(tiling().type()) &&
                             !tiling().shape().is_product();
        const Span last = sweeps_.back().tiles(tiling());
        from.position =
            narrows || delivery_.picks_rows() ? last.begin : std::clamp(from.position, last.begin, last.end);
        router.check_output({last.begin, from.position});
        unwritten = unwritten.within({from.position, last.end});
    }
    execute(
        job_, lease_, sweeps_, from, router, [&](int operand) { return originals_.is_loaded(operand); },
        static_cast<bool>(late_scan));
    // Some network file systems let one node's writes undo another's on the same page.
    if (plan().ranks > 1 && delivery_.has_file()) {
        job_.ranks.together([&] { delivery_.sync(); });
        router.verify_output(unwritten);
    }
}

std::optional<TiledMatrix> Run::whole_panels() {
    return plan().resident && plan().ranks == 1 ? std::optional(lease_.memory().operand(0)) : std::nullopt;
}

void Run::for_each_own_panel(const char* phase, const std::function<void(Index, Block)>& body) {
    for (const Span round : split(tiling().panels(), plan().ranks)) {
        job_.ranks.together([&] {
            job_.progress(phase,
                          static_cast<double>(round.begin) / static_cast<double>(tiling().panels().end));
            if (const Index tile = plan().first_tile_of(job_.ranks.rank, round.begin); tile < round.end) {
                body(tile, lease_.memory().spare_block(tile));
            }
        });
    }
}

void Run::for_each_panel(const PanelVisitor& visit) {
    // Wide pieces are the quickest to write transposed.
    if (const std::optional<TiledMatrix> whole = whole_panels()) {
        const Block all = whole->block();
        for (const Span columns : split({0, all.columns}, ceil_div(Index{4} << 30, all.column_bytes()))) {
            job_.progress("finish", static_cast<double>(columns.begin) / static_cast<double>(all.columns));
            visit(all.columns_in(columns), columns.begin);
        }
        return;
    }
    try {
        for_each_own_panel("finish", [&](Index tile, Block place) {
            if (!plan().resident) {
                checkpoints_->load(0, tile, place);
            }
            visit(place, tiling()[tile].columns.begin);
        });
    } catch (const DamagedTile& damage) {
        fail<ResourceError>("{}: the same command goes on from before it", damage.what());
    }
}

void Run::deliver_panels(const PanelVisitor& finish) {
    const bool rereads = plan().ranks > 1 && delivery_.has_file(); // as after the sweeps
    std::map<Index, std::uint64_t> checksums;
    for_each_panel([&](Block columns, Index first) {
        finish(columns, first);
        delivery_.write(columns, Delivery::from(first));
        checksums[first] = rereads ? delivery_.checksum_of(columns) : 0;
    });
    if (!rereads) {
        return;
    }
    job_.ranks.together([&] { delivery_.sync(); });
    for_each_own_panel("reread", [&](Index tile, Block place) {
        const Index first = tiling()[tile].columns.begin;
        delivery_.read_back(place, Delivery::from(first));
        if (delivery_.checksum_of(place) != checksums[first]) {
            fail<ResourceError>(
                "tile {} of the output is damaged: the disk is not returning what was written to it", tile);
        }
    });
}

void Run::deliver(Block result) {
    job_.ranks.together([&] {
        if (job_.ranks.rank == 0) {
            delivery_.write(result, Delivery::from(0));
        }
    });
}

void Run::publish() {
    const Workload& workload = lease_.workload();
    const bool is_waiting = workload.result && !workload.is_in_place(*workload.result) && delivery_.waits();
    // Only one rank's result waits. Sorted first, it goes out in one piece.
    if (is_waiting || plan().sorting == Sorting::afterwards) {
        const Block whole = lease_.memory().operand(workload.result.value_or(0)).block();
        if (workload.places) {
            permute_columns(whole, workload.places(), job_.threads);
        }
        if (is_waiting) {
            delivery_.write(whole, Delivery::from(0));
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

void Run::guard(const std::function<void()>& work) {
    try {
        work();
    } catch (const Cancelled&) {
        throw Cancelled(plan().stores);
    } catch (const SingularError&) {
        discard_work();
        throw;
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
