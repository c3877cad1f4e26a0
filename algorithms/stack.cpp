#include "algorithms/operations.hpp"
#include "checks/member_check.hpp"
#include "checks/member_outcomes.hpp"
#include "checks/rescaling.hpp"
#include "checks/verdict.hpp"
#include "codelets/cpu/cpu_blas.hpp"
#include "codelets/cpu/member.hpp"
#include "runtime/operand.hpp"
#include "runtime/planner/simulation.hpp"
#include "tiles/adapters.hpp"
#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <thread>

namespace tileinv {

namespace {

/// Larger members are each a job of their own, for all cores or the GPUs.
constexpr Index largest_batched = 1024;
constexpr Index cached_bytes = Index{128} << 10;
constexpr Index gpu_piece_bytes = Index{256} << 20;
constexpr Index gpu_library_bytes = Index{128} << 20;

class Stack {
public:
    Stack(Job& job, const Matrix& stack, Matrix& results, Scalar type)
        : outcomes(job), job_(job), stack_(stack), results_(results), type_(type), n_(stack.rows),
          check_(n_) {}

    Outcomes outcomes;

    /// The host memory that a member takes while it is worked on.
    Index member_bytes() const { return n_ * n_ * size_of(type_) + 8 * check_.note_length(); }

    /// Reads, scales, inverts, checks and writes some members. `invert` is given them side by side.
    void process(Span members, int threads, const std::function<void(Block)>& invert) {
        const Buffer buffer(n_, n_ * members.size(), type_);
        const Buffer notes(8 * check_.note_length() * members.size());
        const auto notes_of = [&](Index j) {
            return reinterpret_cast<double*>(notes.data()) + j * check_.note_length();
        };
        const auto member = [&](Index j) { return buffer.block().columns_in({j * n_, (j + 1) * n_}); };
        std::vector<char> good(members.size());
        stack_.read(0, members.begin * n_, buffer.block(), threads);
        parallel_spans(threads, members.size(), member_bytes(), [&](Span own) {
            for (Index j = own.begin; j < own.end; ++j) {
                good[j] = static_cast<char>(prepare(members.begin + j, member(j), notes_of(j)));
            }
        });
        invert(buffer.block());
        parallel_spans(threads, members.size(), member_bytes(), [&](Span own) {
            Figures worst;
            std::vector<Index> doubtful;
            for (Index j = own.begin; j < own.end; ++j) {
                if (good[j] == 0) {
                    continue;
                }
                if (const auto figures = figures_beyond_doubt(member(j), notes_of(j))) {
                    worst = {std::max(worst.residual, figures->residual),
                             std::max(worst.error, figures->error),
                             std::max(worst.condition, figures->condition)};
                } else {
                    doubtful.push_back(members.begin + j);
                    good[j] = 0;
                }
            }
            outcomes.add(worst);
            outcomes.add_doubtful(doubtful);
        });
        for (auto first = good.begin(); (first = std::find(first, good.end(), 1)) != good.end();) {
            const auto last = std::find(first, good.end(), 0);
            const Span run{(first - good.begin()) * n_, (last - good.begin()) * n_};
            results_.write(0, members.begin * n_ + run.begin, buffer.block().columns_in(run), threads);
            first = last;
        }
    }

    /// Refuses bad input before any member is overwritten.
    void screen(const BatchMatrix& batch) {
        const bool narrows = is_single(type_) && !is_single(batch.type);
        if (!job_.options.triangle && !narrows && batch.is_finite(job_.threads)) {
            return;
        }
        parallel_spans(n_ > largest_batched ? 1 : job_.threads, job_.report.count, member_bytes(),
                       [&](Span own) {
                           const Buffer member(n_, n_, type_);
                           std::vector<double> notes(check_.note_length());
                           for (Index index = own.begin; index < own.end; ++index) {
                               batch.read(0, index * n_, member.block(), 1);
                               prepare(index, member.block(), notes.data());
                           }
                       });
        outcomes.require_good_input();
    }

    /// As a single matrix, with the whole machine and the verdict that it would get.
    void process_alone(Index index) {
        const Buffer buffer(n_, n_, stack_.type);
        const Buffer result = stack_.type == results_.type ? buffer : Buffer(n_, n_, results_.type);
        MemoryMatrix member(buffer.block(), stack_.layout);
        MemoryMatrix inverse(result.block(), stack_.layout);
        member.label = label_of(index);
        stack_.read(0, index * n_, buffer.block(), job_.threads);
        Options options = job_.options;
        options.trace.clear();
        options.force = false;
        options.progress = {};
        options.notice = {};
        options.gpus = n_ > largest_batched ? options.gpus : 0;
        try {
            Job own(options);
            const Report report = invert(
                own, member,
                {.matrix = result.data() == buffer.data() ? &member : &inverse, .after_verdict = true});
            outcomes.add(report);
            if (n_ > largest_batched) {
                static_cast<Resources&>(job_.report) = report;
            }
        } catch (const SingularError& error) {
            outcomes.fail_member(index, error);
            if (!job_.options.force) {
                return;
            }
            dispatch(results_.type, [&]<class T>(T) {
                std::fill_n(result.block().column<T>(0), n_ * n_, convert<T>(Complex(NAN, NAN)));
            });
        }
        results_.write(0, index * n_, result.block(), job_.threads);
    }

private:
    std::string label_of(Index index) const { return fmt::format("member {} of {}", index, stack_.label); }

    /// Nothing if a single matrix with these figures might be tried again, warned of or refused.
    std::optional<Figures> figures_beyond_doubt(Block inverse, const double* notes) const {
        Figures figures = check_.finish(inverse, notes);
        Narrowing narrowing(type_, results_.type);
        narrowing.add(inverse, 1);
        const bool may_have_grown =
            figures.residual > 100 * static_cast<double>(n_) * unit_roundoff(type_) * figures.condition;
        if (may_gain_by_rescaling(figures, n_, type_) || may_have_grown ||
            5 * figures.residual >= largest_error ||
            is_singular_as_stored(figures.inverse_norm, stack_.type) || narrowing.overflows() ||
            narrowing.underflows()) {
            return std::nullopt;
        }
        figures.error += narrowing.roundoff();
        return figures;
    }

    bool prepare(Index index, Block member, double* notes) {
        try {
            if (const auto named = job_.options.triangle) {
                const Triangle stored = stored_triangle(*named, stack_.layout);
                if (is_the_empty_triangle(MemoryMatrix(member), stored)) {
                    refuse_empty_triangle(label_of(index), *named, stack_.layout);
                }
                make_diagonal_real(label_of(index), member, 0);
                mirror(member, stored);
            }
            add_shift(member, 0, job_.options.shift);
            if (check_.prepare(member, notes)) {
                return true;
            }
            MemoryMatrix named(member, stack_.layout);
            named.label = label_of(index);
            require_finite(named, member, 0);
        } catch (const InputError& error) {
            outcomes.refuse(index, error);
        }
        return false;
    }

    Job& job_;
    const Matrix& stack_;
    Matrix& results_;
    Scalar type_;
    Index n_;
    MemberCheck check_;
};

/// As many members as fit `bytes`, in whole chunks.
Index members_in(Index bytes, const Stack& stack, const Matrix& matrix, const Options& options, int at_once) {
    const Index chunk = matrix.chunk_columns / matrix.rows;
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

void invert_on_cpus(Job& job, Stack& stack, const Matrix& matrix) {
    const Index n = matrix.rows;
    const Index least = matrix.chunk_columns / n * stack.member_bytes() + matrix.buffer_bytes;
    const auto fitting = static_cast<Index>(job.options.host_memory.value_or(least * job.threads) / least);
    const auto threads = static_cast<int>(std::clamp<Index>(
        std::min(fitting, job.report.count * stack.member_bytes() / cached_bytes), 1, job.threads));
    const Index step = members_in(cached_bytes, stack, matrix, job.options, threads);
    const BlasThreads one(1);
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

void invert_on_gpu(Job& job, Stack& stack, const Matrix& matrix, Accelerator& gpu, Scalar type) {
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
    constexpr double core_flops = 20e9;
    constexpr double batched_flops = 1e12;
    constexpr double round_trip_bytes = 4e9;
    return gpu_start_seconds + flops / batched_flops + bytes / round_trip_bytes < flops / (core_flops * cpus);
}

} // namespace

Report invert_stack(Job& job, const Matrix& matrix, const Destination& destination) {
    const Options& options = job.options;
    const Scalar type = job.arithmetic(is_complex(matrix.type));
    const Index n = matrix.rows;
    job.describe(matrix, *destination.matrix, type);
    job.report.count = matrix.columns / n;
    require_shift_fits(options, matrix);
    if (options.structure == Structure::positive_definite || options.checkpoint) {
        fail<InputError>("a stack's members take the general path, without a checkpoint: leave out "
                         "--structure and --checkpoint");
    }
    Delivery delivery(job, destination);
    delivery.start_reserving();
    delivery.finish_reserving();
    job.book(&Seconds::start);

    Stack stack(job, matrix, *destination.matrix, type);
    if (const auto* batch = dynamic_cast<const BatchMatrix*>(&matrix)) {
        stack.screen(*batch);
    }
    const double flops = product_flops(n, n, matrix.columns) * flop_weight(type);
    const std::shared_ptr<Engine> engine = Engine::shared();
    if (n > largest_batched) {
        for (Index index = 0; index < job.report.count; ++index) {
            job.progress("compute", static_cast<double>(index) / static_cast<double>(job.report.count));
            stack.process_alone(index);
        }
    } else {
        const auto turn = engine->take_turn();
        const bool wanted =
            options.gpus ? *options.gpus > 0
                         : gpu_ends_sooner(flops, static_cast<double>(n * matrix.columns * size_of(type)),
                                           job.threads);
        const Accelerators gpus = wanted ? engine->accelerators() : Accelerators{};
        require_gpus(options, std::ssize(gpus));
        gpus.empty() ? invert_on_cpus(job, stack, matrix) : invert_on_gpu(job, stack, matrix, *gpus[0], type);
    }
    stack.outcomes.require_good_input();
    for (const Index index : stack.outcomes.take_doubtful()) {
        job.progress("compute", 1);
        stack.process_alone(index);
    }
    job.book(&Seconds::compute);
    stack.outcomes.conclude(matrix);
    delivery.publish();
    return job.finish(flops);
}

} // namespace tileinv
