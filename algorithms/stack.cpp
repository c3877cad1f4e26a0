#include "algorithms/members.hpp"
#include "algorithms/operations.hpp"
#include "codelets/cpu/cpu_blas.hpp"
#include "codelets/cpu/member.hpp"
#include "tiles/adapters.hpp"
#include "tiles/parallel.hpp"

#include <thread>

namespace tileinv {

namespace {

constexpr Index cached_bytes = Index{128} << 10;
constexpr Index gpu_piece_bytes = Index{256} << 20;
constexpr Index gpu_library_bytes = Index{128} << 20;

/// As many members as fit `bytes`, in whole chunks.
Index members_in(Index bytes, const Members& stack, const Matrix& matrix, const Options& options,
                 int at_once) {
    const Index chunk = ceil_div(matrix.chunk_columns, matrix.rows);
    const Index least = at_once * (chunk * stack.member_bytes() + matrix.buffer_bytes);
    const Index budget = static_cast<Index>(options.host_memory.value_or(std::numeric_limits<Index>::max()));
    if (least > budget) {
        fail<ResourceError>("{} of host memory is too little for this stack: the smallest budget that works "
                            "is --host-memory {}M, "
                            "unless h5repack makes its chunks smaller",
                            format_bytes(budget), ceil_div(least, Index{1} << 20));
    }
    return std::max<Index>(
               std::min(bytes, budget / at_once - matrix.buffer_bytes) / stack.member_bytes() / chunk, 1) *
           chunk;
}

void invert_on_cpus(Job& job, Members& stack, const Matrix& matrix) {
    const Index n = matrix.rows;
    const Index least = ceil_div(matrix.chunk_columns, n) * stack.member_bytes() + matrix.buffer_bytes;
    const auto fitting = static_cast<Index>(job.options.host_memory.value_or(least * job.threads) / least);
    const auto threads = static_cast<int>(std::clamp<Index>(
        std::min(fitting, job.report.count * stack.member_bytes() / cached_bytes), 1, job.threads));
    const Index step = members_in(cached_bytes, stack, matrix, job.options, threads);
    const BlasThreads one(1, false, threads);
    const std::thread::id caller = std::this_thread::get_id();
    parallel_for(threads, ceil_div(job.report.count, step), [&](Index piece) {
        if (std::this_thread::get_id() == caller) {
            job.progress("compute",
                         static_cast<double>(piece * step) / static_cast<double>(job.report.count));
        }
        stack.process(Span{piece * step, (piece + 1) * step}.within({0, job.report.count}), 1,
                      [&](Block members) {
                          const auto blas = make_cpu_blas();
                          for (Index first = 0; first < members.columns; first += n) {
                              invert_member(*blas, members.columns_in({first, first + n}));
                          }
                      });
    });
}

void invert_on_gpu(Job& job, Members& stack, const Matrix& matrix, Accelerator& gpu, Scalar type) {
    const Index n = matrix.rows;
    const Index budget =
        gpu.survey(type, static_cast<Index>(job.options.gpu_memory.value_or(Index{1} << 60))).memory;
    const Index member_bytes = 2 * stack.member_bytes();
    const Index fitting = (budget - gpu_library_bytes) / member_bytes;
    if (fitting < 1) {
        fail<ResourceError>("{} of GPU memory is too little for this stack: the smallest budget that works "
                            "is --gpu-memory {}M",
                            format_bytes(budget), ceil_div(gpu_library_bytes + member_bytes, Index{1} << 20));
    }
    // cuBLAS keeps A X - I small, so it is given the transposes.
    const auto transpose_all = [&](Block members) {
        parallel_spans(job.threads, members.columns / n, stack.member_bytes(), [&](Span own) {
            const Buffer spare(n, n, type);
            for (Index j = own.begin; j < own.end; ++j) {
                copy(members.columns_in({j * n, (j + 1) * n}), spare.block());
                transpose(spare.block(), members.columns_in({j * n, (j + 1) * n}), false);
            }
        });
    };
    job.report.gpus = 1;
    for (const Span piece :
         split({0, job.report.count}, members_in(gpu_piece_bytes, stack, matrix, job.options, 1))) {
        job.progress("compute", static_cast<double>(piece.begin) / static_cast<double>(job.report.count));
        job.report.peak_gpu_bytes =
            std::max<Index>(static_cast<Index>(job.report.peak_gpu_bytes),
                            gpu_library_bytes + std::min(fitting, piece.size()) * member_bytes);
        stack.process(piece, job.threads, [&](Block members) {
            transpose_all(members);
            for (const Span columns : split({0, members.columns}, fitting * n)) {
                gpu.invert_members(members.columns_in(columns));
            }
            transpose_all(members);
        });
    }
}

/// The host scales and checks every member either way, so the GPU has to win on the flops alone.
bool gpu_ends_sooner(double flops, double bytes, int cpus) {
    const Profile profile;
    return profile.gpu_start_seconds + flops / profile.batched_flops + bytes / profile.round_trip_bytes <
           flops / (profile.member_flops_a_core * cpus);
}

void process_batched(Job& job, Members& members, const Matrix& stack, Engine& engine, Scalar type,
                     double flops) {
    const Options& options = job.options;
    const auto turn = engine.take_turn();
    const auto bytes = static_cast<double>(stack.rows * stack.columns * size_of(type));
    const bool wanted = options.gpus ? *options.gpus > 0 : gpu_ends_sooner(flops, bytes, job.threads);
    const GpuChoice choice =
        wanted ? choose_gpus(engine.accelerators(), options.gpus.value_or(1), type, options) : GpuChoice{};
    const Accelerators& gpus = choice.accelerators;
    choice.require(options, std::ssize(gpus));
    gpus.empty() ? invert_on_cpus(job, members, stack) : invert_on_gpu(job, members, stack, *gpus[0], type);
}

/// Whether bad input can be ruled out quickly, or could overwrite nothing.
bool needs_no_screening(const Job& job, const Matrix& stack, const Matrix* right, Scalar type) {
    const auto is_plainly_finite = [&](const Matrix* matrix) {
        const auto* batch = dynamic_cast<const BatchMatrix*>(matrix);
        return batch == nullptr ||
               (!(is_single(type) && !is_single(batch->type)) && batch->is_finite(job.threads));
    };
    const bool is_in_memory = dynamic_cast<const BatchMatrix*>(&stack) != nullptr;
    return !is_in_memory || (!job.options.triangle && std::abs(job.options.scale) <= 1 &&
                             is_plainly_finite(&stack) && is_plainly_finite(right));
}

/// `right` is null for an inversion.
Report process_stack(Job& job, Matrix& stored, Matrix* right, const Destination& destination) {
    const Options& options = job.options;
    const Scalar type =
        job.arithmetic(is_complex(stored.type) || (right != nullptr && is_complex(right->type)));
    const Index n = stored.rows;
    const Index count = stored.columns / n;
    job.describe(right != nullptr ? Operation::solve : Operation::invert, n, stored.layout,
                 destination.matrix->type, type);
    job.report.count = count;
    require_shift_fits(options, stored);
    require_no_part(options);
    if (options.structure == Structure::positive_definite || options.checkpoint || options.subset) {
        fail<InputError>(
            "a stack's members take the general path, whole and without a checkpoint: leave out --structure, "
            "--subset and --checkpoint");
    }
    const Layout layout = right != nullptr ? Layout::column_major : stored.layout;
    const StackInLayout stack(stored, count, layout);
    const StackInLayout b(right != nullptr ? *right : stored, count, layout);
    StackInLayout results(*destination.matrix, count, layout);
    Delivery delivery(job, destination);
    delivery.start_reserving();
    delivery.finish_reserving();
    job.book(&Seconds::start);

    Members members(job, stack, right != nullptr ? &b : nullptr, results, type);
    if (!needs_no_screening(job, stored, right, type)) {
        members.screen();
    }
    const double inverting = product_flops(n, n, stack.columns) * flop_weight(type);
    const std::shared_ptr<Engine> engine = Engine::shared();
    if (members.are_batched()) {
        process_batched(job, members, stack, *engine, type, inverting);
    }
    for (Index index = 0; index < count && !members.are_batched(); ++index) {
        members.process_alone(index, static_cast<double>(index) / static_cast<double>(count));
    }
    members.outcomes.require_good_input();
    for (Index index = 0; index < count; ++index) {
        if (members.outcomes.is_doubtful(index)) {
            members.process_alone(index, 1);
        }
    }
    job.book(&Seconds::compute);

    members.outcomes.conclude(stack);
    delivery.publish();
    return job.finish(right != nullptr ? inverting / 3 + product_flops(n, n, b.columns) * flop_weight(type)
                                       : inverting);
}

} // namespace

Report invert_stack(Job& job, Matrix& stack, const Destination& destination) {
    return process_stack(job, stack, nullptr, destination);
}

Report solve_stack(Job& job, Matrix& stack, Matrix& b, const Destination& x) {
    return process_stack(job, stack, &b, x);
}

} // namespace tileinv
