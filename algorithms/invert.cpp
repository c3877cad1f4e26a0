#include "algorithms/attempts.hpp"
#include "algorithms/operations.hpp"
#include "algorithms/parts.hpp"
#include "runtime/on_card.hpp"
#include "tiles/adapters.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Returns the flops.
double invert_whole(Job& job, Matrix& stored, Destination destination, Scalar type) {
    Matrix& x = *destination.matrix;
    const Block array =
        job.options.checkpoint || job.options.subset ? Block{} : array_to_work_in(job, x, type);
    // Another array is first filled with the matrix, which then serves as its backup.
    const bool fills = &x != &stored && !array.empty() && !destination.after_verdict &&
                       !stored.array_in(type).empty() &&
                       (stored.card() == nullptr || stored.card() == x.card());
    const InLayout original(stored, x.layout);
    if (fills) {
        original->read(0, 0, array, job.threads);
        x.label = stored.label;
        destination.after_verdict = true;
    }
    Operand a = Operand::of(fills ? x : stored, x.layout, job);
    a.array = a.matrix == &x ? array : Block{};
    Backup backup(job, a, fills ? &*original : nullptr);
    Factors factors(job.report.n);
    Inversion question(job, factors, type);
    bool is_scaled = false;
    const auto undo = [&] {
        backup.restore();
        return backup.is_whole() || !(question.has_started() || is_scaled);
    };
    try {
        Run run = plan_answer(job, a, factors, question, destination);
        is_scaled = a.scale != 1;
        answer(job, run, a, backup, factors, question);
        run.publish();
        (array.card != nullptr ? job.report.peak_gpu_bytes : job.report.peak_host_bytes) += backup.bytes();
        return run.flops();

    } catch (const ResourceError& failure) {
        undo() ? throw : add_that_the_array_is_lost(failure);
    } catch (const InputError& failure) {
        undo() || !is_scaled ? throw : add_that_the_array_is_lost(failure);
    } catch (...) {
        undo();
        throw;
    }
}

/// A lower factor becomes the inverse in its own tiles.
double invert_lower(Job& job, const KeptFactors& a, const Destination& destination) {
    // The transpose of a Hermitian matrix is its conjugate.
    ConjugatedMatrix transposed(*destination.matrix);
    Inversion question(job, a.factors, a.values->type);
    KeptAnswer answer(job, a, question,
                      destination.matrix->layout == Layout::row_major && a.factors.method->flip == Op::adjoint
                          ? destination.through(transposed)
                          : destination);
    answer.judge(answer.measure().figures);
    answer.run().publish();
    return answer.run().flops();
}

void begin(Job& job, Index n, Layout layout, const Matrix& result, Scalar type) {
    const Size wanted = inverse_size(job.options, n);
    if (size_in(result) != wanted) {
        fail<InputError>("with these options the result is {}, but the array for it is {}",
                         fmt::join(wanted, " x "), fmt::join(size_in(result), " x "));
    }
    job.describe(Operation::invert, n, layout, result.type, type);
}

} // namespace

Report invert(Job& job, Matrix& a, const Destination& destination) {
    const Options& options = job.options;
    const Scalar type = job.arithmetic(is_complex(a.type));
    begin(job, order_of(options, a.rows), a.layout, *destination.matrix, type);
    if (options.only_rows || options.only_columns) {
        return lines_of_inverse(job, a, destination, type);
    }
    return job.finish(options.diagonal ? diagonal_of_inverse(job, a, destination, type)
                                       : invert_whole(job, a, destination, type));
}

Report invert(Job& job, const KeptFactors& a, const Destination& destination) {
    const Options& options = job.options;
    begin(job, a.matrix.rows, a.matrix.layout, *destination.matrix, a.values->type);
    if (options.diagonal) {
        return job.finish(diagonal_of_inverse(job, a, destination));
    }
    const bool solves = options.only_rows || options.only_columns || a.factors.method->swaps_rows();
    return job.finish(solves ? lines_of_inverse(job, a, destination) : invert_lower(job, a, destination));
}

Report invert_aside(const Job& job, Options options, Matrix& a, Matrix& sink) {
    options = for_whole_inverse(options);
    options.checkpoint = false;
    options.trace.clear();
    options.notice = {};
    Job own(options, job.ranks);
    return invert(own, a, {&sink});
}

} // namespace tileinv
