#include "runtime/on_card.hpp"

#include "codelets/cpu/cpu_blas.hpp"

namespace tileinv {

namespace {

constexpr Index mib = Index{1} << 20;

bool allows_one_gpu_alone(const Job& job) {
    const Options& options = job.options;
    return options.gpus.value_or(1) == 1 && options.cpu_share.value_or(0) == 0 && job.ranks.count == 1;
}

/// For the libraries, and a few narrow tiles.
Index least_workspace(Index rows) { return 256 * mib + 8192 * rows; }

} // namespace

Card* card_holding(const void* address) {
    for (const auto& gpu : Engine::shared()->accelerators()) {
        if (gpu->holds(address)) {
            return gpu.get();
        }
    }
    return nullptr;
}

Index room_on(Card& card, const Options& options) {
    const auto free = static_cast<std::uint64_t>(card.free_memory());
    return static_cast<Index>(std::min(options.gpu_memory.value_or(free), free));
}

Card* card_to_work_on(const Job& job, const Matrix& matrix, Index copy_bytes) {
    Card* card = matrix.card();
    return card != nullptr && allows_one_gpu_alone(job) && !job.options.checkpoint &&
                   copy_bytes + least_workspace(matrix.rows) <= room_on(*card, job.options)
               ? card
               : nullptr;
}

Card* card_to_widen_on(const Job& job, const Matrix& matrix, Scalar type) {
    constexpr Index least_order = 2048;
    constexpr Index order_for_one_gpu = 16384;
    if (size_of(matrix.type) >= size_of(type) || matrix.rows < least_order ||
        matrix.host_array_in(matrix.type).empty() || !allows_one_gpu_alone(job)) {
        return nullptr;
    }
    const std::shared_ptr<Engine> engine = Engine::shared();
    const auto turn = job.engine() == nullptr ? engine->take_turn() : std::unique_lock<std::mutex>();
    const Accelerators& gpus = engine->started_gpus();
    // Under half its room leaves the INT8 gemm all that it wants.
    return !gpus.empty() && (engine->accelerators().size() == 1 || matrix.rows <= order_for_one_gpu) &&
                   2 * matrix.rows * matrix.columns * size_of(type) + least_workspace(matrix.rows) <=
                       room_on(*gpus[0], job.options)
               ? gpus[0].get()
               : nullptr;
}

Block array_to_work_in(const Job& job, const Matrix& matrix, Scalar type) {
    const Block array = matrix.array_in(type);
    return array.card == nullptr || card_to_work_on(job, matrix, 0) != nullptr ? array : Block{};
}

Card* card_to_keep_on(const Job& job, Index bytes) {
    const std::shared_ptr<Engine> engine = Engine::shared();
    // Smaller factors are solved with as quickly by the CPU, or in less time than a GPU takes to start.
    const Index least_bytes = job.options.gpus ? 0 : job.report.gpus > 0 ? 64 * mib : 1024 * mib;
    if (!allows_one_gpu_alone(job) || bytes < least_bytes) {
        return nullptr;
    }
    for (const auto& gpu : engine->accelerators()) {
        try {
            const Index room = room_on(*gpu, job.options);
            if (bytes + std::max(room / 10, 512 * mib) <= room) {
                gpu->require_working();
                return gpu.get();
            }
        } catch (const ResourceError&) {
            continue; // a job that wants this card says what is wrong with it
        }
    }
    return nullptr;
}

void with_blas(Block columns, int threads, const std::function<void(Blas&, Span)>& body) {
    if (auto* gpu = dynamic_cast<Accelerator*>(columns.card)) {
        gpu->compute_aside(
            {.height = columns.rows + columns.columns, .width = longest_swaps(columns), .type = columns.type},
            [&](Blas& blas) {
                body(blas, {0, columns.columns});
            });
        return;
    }
    parallel_spans(threads, columns.columns, columns.column_bytes(),
                   [&](Span some) { body(*make_cpu_blas(), some); });
}

} // namespace tileinv
