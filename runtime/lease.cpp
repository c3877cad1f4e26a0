#include "runtime/lease.hpp"

#include "runtime/checkpoints.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/planner/fit.hpp"
#include "tiles/text.hpp"

namespace tileinv {

Lease::Lease(Job& job, const Delivery& delivery, Workload workload, std::vector<Block> arrays)
    : job_(job), delivery_(delivery), workload_(std::move(workload)), arrays_(std::move(arrays)) {
    for (const Block& array : arrays_) {
        workload_.homes.push_back(array.empty() ? Workload::Home::own : Workload::Home::in_place);
    }
    if (delivery.has_file()) {
        workload_.medium = is_in_ram(folder_of(delivery.needs()[0].path)) ? Workload::Medium::ram_file
                                                                          : Workload::Medium::disk;
    }
    planned_ = job.place(workload_, delivery.needs(), 0, true);
    settle();
}

void Lease::settle() {
    memory_.reset();
    tiling_.emplace(workload_.shape, plan().width);
    job_.ranks.together([&] {
        if (plan().stores) {
            require_scratch_space();
        }
        memory_.emplace(plan(), *tiling_, arrays_, workload_.card);
    });
}

void Lease::require_scratch_space() const {
    const int rank = job_.ranks.rank;
    const Index bytes =
        Store::bytes_for(tiling(), Checkpoints::contents(workload_.sweeps(tiling()), tiling(), plan(), rank));
    std::vector<DiskNeed> needs = rank == 0 ? delivery_.needs() : std::vector<DiskNeed>{};
    needs.push_back({"scratch", delivery_.store_path(0, rank), bytes});
    require_space(needs);
    if (is_in_ram(delivery_.scratch_folder()) &&
        needs.back().missing_bytes() + plan().host_bytes > available_memory()) {
        fail<ResourceError>("{} is in memory, which has no room for {} of scratch: put --scratch on a disk",
                            delivery_.scratch_folder().string(), format_bytes(bytes));
    }
}

PlannedMachine Lease::start(const PlannedMachine& planned) {
    std::future<void> pinning;
    if (!planned.gpus.empty() && planned.plan.staging_threads == 0) {
        pinning = std::async(std::launch::async, [&] { memory_->pin(*planned.gpus[0], job_.threads); });
    }
    job_.engine()->start(job_.threads, planned.gpus);
    // A job with narrower tiles may have no room for this, and has no scan to hide it behind.
    for (const auto& gpu : planned.plan.width >= 2 * leaf_width ? planned.gpus : Accelerators{}) {
        gpu->warm_up(workload_.shape.type, planned.plan.streams);
    }
    if (pinning.valid()) {
        pinning.get();
    }
    return planned;
}

void Lease::begin_starting() {
    if (!plan().is_inline) {
        starting_ = job_.beside(
            [this, first = planned_] { return start(first.complete ? first.complete() : first); });
    }
}

void Lease::finish_starting() {
    job_.ranks.together([&] {
        const PlannedMachine started = starting_.valid() ? starting_.get() : PlannedMachine{};
        if (planned_.complete) {
            planned_ = started;
            tiling_.emplace(workload_.shape, plan().width);
            if (!started.warning.empty()) {
                job_.notify(started.warning);
            }
        }
    });
}

void Lease::adapt_to(const Workload& workload) {
    const bool is_reshaped = workload.shape.panels != workload_.shape.panels;
    workload_.shape = workload.shape;
    workload_.flops = workload.flops;
    workload_.sweeps = workload.sweeps;
    workload_.places = workload.places;
    workload_.finishes_on_host = workload.finishes_on_host;
    // Resident tiles lie side by side, so their width can still change.
    if (is_reshaped && plan().resident && !plan().stores && plan().ranks == 1 && !plan().gpus.empty()) {
        workload_.holding = Workload::Holding::settled;
        Choices choices = choices_of(job_.options);
        choices.pinned = plan().staging_threads == 0;
        planned_.plan = make_plan(workload_, planned_.machine, choices);
    }
    planned_.plan.sorting = sorting_for(workload_, plan());
    if (is_reshaped) {
        tiling_.emplace(workload_.shape, plan().width);
    }
}

void Lease::insist_on(Index width) {
    Choices choices = choices_of(job_.options);
    choices.width = width;
    workload_.checkpoint = true;
    planned_.plan = make_plan(workload_, planned_.machine, choices);
    settle();
}

} // namespace tileinv
