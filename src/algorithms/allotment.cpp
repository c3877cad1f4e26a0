#include "algorithms/allotment.hpp"

#include "algorithms/checkpoints.hpp"
#include "runtime/allocation.hpp"
#include "runtime/fit.hpp"
#include "tiles/text.hpp"

namespace tileinv {

Allotment::Allotment(Job& job, const Delivery& delivery, Workload workload, std::vector<Block> arrays)
    : job_(job), delivery_(delivery), workload_(std::move(workload)), arrays_(std::move(arrays)) {
    workload_.in_place = !arrays_.empty();
    workload_.ram_files = delivery.has_file() && is_in_ram(folder_of(delivery.needs()[0].path));
    workload_.files = delivery.has_file() && !workload_.ram_files;
    placement_ = job.place(workload_, delivery.needs(), 0, true);
    settle();
}

void Allotment::settle() {
    site_.reset();
    tiling_.emplace(workload_.shape, plan().width);
    job_.ranks.together([&] {
        if (plan().stores) {
            require_scratch_space();
        }
        site_.emplace(plan(), *tiling_, job_.ranks.rank, arrays_);
    });
}

void Allotment::require_scratch_space() const {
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

Placement Allotment::start(const Placement& placement) {
    std::future<void> pinning;
    if (!placement.gpus.empty() && placement.plan.staging_threads == 0) {
        pinning = std::async(std::launch::async, [&] { site_->pin(*placement.gpus[0], job_.threads); });
    }
    job_.engine()->start(job_.threads, placement.gpus);
    // A job with narrower tiles may have no room for this, and has no scan to hide it behind.
    for (const auto& gpu : placement.plan.width >= 2 * leaf_width ? placement.gpus : Accelerators{}) {
        gpu->warm_up(workload_.shape.type, placement.plan.streams);
    }
    if (pinning.valid()) {
        pinning.get();
    }
    return placement;
}

void Allotment::begin_starting() {
    if (!plan().is_inline) {
        starting_ = job_.beside(
            [this, first = placement_] { return start(first.complete ? first.complete() : first); });
    }
}

void Allotment::finish_starting() {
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

void Allotment::adapt_to(const Workload& workload) {
    if (workload.shape.lower_panels == workload_.shape.lower_panels) {
        return;
    }
    workload_.shape = workload.shape;
    workload_.flops = workload.flops;
    workload_.sweeps = workload.sweeps;
    // Resident tiles lie side by side, so their width can still change.
    if (plan().resident && !plan().stores && plan().ranks == 1 && !plan().gpus.empty()) {
        workload_.settled = true;
        Choices choices = choices_of(job_.options);
        choices.pinned = plan().staging_threads == 0;
        placement_.plan = make_plan(workload_, placement_.machine, choices);
    }
    placement_.plan.sorting = sorting_for(workload_, plan());
    tiling_.emplace(workload_.shape, plan().width);
}

void Allotment::insist_on(Index width) {
    Choices choices = choices_of(job_.options);
    choices.width = width;
    workload_.checkpoint = true;
    placement_.plan = make_plan(workload_, placement_.machine, choices);
    settle();
}

} // namespace tileinv
