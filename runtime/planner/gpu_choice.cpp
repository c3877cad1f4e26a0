#include "runtime/planner/gpu_choice.hpp"

#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// The libraries alone take most of this.
constexpr Index least_free_bytes = Index{224} << 20;
/// A card with less than the emptiest over this would hold the others up.
constexpr Index widest_memory_ratio = 4;

struct Usable {
    std::shared_ptr<Accelerator> accelerator;
    Gpu survey;
    Index free;
};

std::string is_full(const Accelerator& gpu, Index free) {
    return fmt::format("{} has only {} free", gpu.name(), format_bytes(free));
}

} // namespace

void GpuChoice::require(const Options& options, Index available) const {
    if (options.gpus.value_or(0) > available) {
        fail<ResourceError>(
            "--gpus {} was asked for, but {} can be used here: {}", options.gpus.value_or(0), available,
            troubles.empty()
                ? "check nvidia-smi and CUDA_VISIBLE_DEVICES, and that tileinv was built with CUDA"
                : fmt::format("{}", fmt::join(troubles, "; ")));
    }
}

GpuChoice choose_gpus(const Accelerators& candidates, Index wanted, Scalar type, const Options& options) {
    const auto budget =
        static_cast<Index>(std::min<std::uint64_t>(options.gpu_memory.value_or(-1), Index{1} << 60));
    GpuChoice choice;
    if (const std::string trouble = candidates.empty() && wanted > 0 ? describe_cuda_driver().trouble : "";
        !trouble.empty()) {
        choice.troubles.push_back(trouble);
    }
    // Looking at a card starts a context on it, so this stops once it has enough that others hardly use.
    std::vector<Usable> usable;
    Index idle = 0;
    for (auto gpu = candidates.begin(); gpu != candidates.end() && idle < wanted; ++gpu) {
        try {
            const Index free = (*gpu)->free_memory();
            if (free < std::min(least_free_bytes, (*gpu)->total_memory() / 2)) {
                choice.troubles.push_back(is_full(**gpu, free));
                continue;
            }
            usable.push_back({*gpu, (*gpu)->survey(type, budget), free});
            idle += free >= (*gpu)->total_memory() / 8 * 7 ? 1 : 0;
        } catch (const ResourceError& error) {
            choice.troubles.push_back(fmt::format("{} cannot be used: {}", (*gpu)->name(), error.what()));
        }
    }
    std::ranges::stable_sort(usable, std::greater(), &Usable::free);
    for (const Usable& gpu : std::span(usable).first(std::min(wanted, std::ssize(usable)))) {
        if (!options.gpus && widest_memory_ratio * gpu.survey.memory < usable[0].survey.memory) {
            choice.troubles.push_back(is_full(*gpu.accelerator, gpu.free));
        } else {
            choice.accelerators.push_back(gpu.accelerator);
            choice.surveys.push_back(gpu.survey);
        }
    }
    return choice;
}

} // namespace tileinv
