#include "algorithms/parts.hpp"

#include "algorithms/factored.hpp"
#include "algorithms/operations.hpp"
#include "tiles/adapters.hpp"
#include "tiles/permutation.hpp"
#include "tiles/subset.hpp"
#include "tiles/text.hpp"

#include <numeric>

namespace tileinv {

namespace {

/// A block of the inverse: the fewer of its rows and columns are solved for, and the others picked from
/// those.
struct Lines {
    Layout layout = Layout::column_major; ///< in which the solved ones are columns
    std::span<const Index> solved;
    std::span<const Index> picked;

    explicit Lines(const Options& options) {
        const auto indices = [](const std::optional<IndexSet>& set) {
            return set ? std::span(set->indices) : std::span<const Index>{};
        };
        solved = indices(options.only_columns);
        picked = indices(options.only_rows);
        if (solved.empty() || (!picked.empty() && picked.size() < solved.size())) {
            layout = Layout::row_major;
            std::swap(solved, picked);
        }
    }
};

/// All columns of the identity, in the order in which their leading zeros grow.
std::vector<Index> in_order_of_zeros(const Factors& factors, Op op) {
    std::vector<Index> ones(factors.pivots.rows.size());
    std::iota(ones.begin(), ones.end(), 0);
    return op == Op::none && factors.method->swaps_rows() ? permutation_of(factors.pivots.rows) : ones;
}

/// Returns nothing, with nothing published, if only the whole inverse can give the verdict.
template <class Asking>
std::optional<double> try_diagonal(Job& job, const Operand& a, const Destination& destination, Scalar type) {
    Backup backup(job, a);
    Factors factors(job.report.n);
    Asking question(job, factors, type);
    question.excerpt.emplace(job.report.n);
    Run run = plan_answer(job, a, factors, question, destination);
    const Figures figures = answer(job, run, a, backup, factors, question);
    if (std::is_same_v<Asking, Diagonal> && factors.method->is_cholesky() && job.report.passed &&
        a.array.empty() && may_be_judged_otherwise(figures, *a.matrix)) {
        run.discard_work();
        job.report.warnings.clear();
        return std::nullopt;
    }
    run.deliver(question.excerpt->diagonal());
    run.publish();
    return run.flops();
}

} // namespace

Size inverse_size(const Options& options, Index n) {
    if (options.diagonal && (options.only_rows || options.only_columns)) {
        fail<InputError>("--diagonal excludes --only-rows and --only-columns");
    }
    const auto count = [n](const std::optional<IndexSet>& set, const char* option) {
        if (set) {
            require_fits(*set, n, option);
        }
        return set ? std::ssize(set->indices) : n;
    };
    return {count(options.only_rows, "--only-rows"),
            options.diagonal ? 1 : count(options.only_columns, "--only-columns")};
}

bool asks_for_part(const Options& options) {
    return options.diagonal || options.only_rows || options.only_columns;
}

Options for_whole_inverse(Options options) {
    options.diagonal = false;
    options.only_rows.reset();
    options.only_columns.reset();
    return options;
}

void require_no_part(const Options& options) {
    if (asks_for_part(options)) {
        fail<InputError>("--diagonal, --only-rows and --only-columns are for inverting one matrix");
    }
}

double diagonal_of_inverse(Job& job, Matrix& a, const Destination& destination, Scalar type) {
    const Operand operand = read_only_operand(job, a, a.layout, type); // its transpose has the same
    const InLayout result(*destination.matrix, Layout::column_major);
    const std::optional<double> flops =
        try_diagonal<Diagonal>(job, operand, destination.through(*result), type);
    return flops ? *flops
                 : try_diagonal<Inversion>(job, operand, destination.through(*result), type).value_or(0);
}

double diagonal_of_inverse(Job& job, const KeptFactors& a, const Destination& destination) {
    const Scalar type = a.values->type;
    const InLayout result(*destination.matrix, Layout::column_major);
    if (a.factors.method->swaps_rows()) {
        const std::vector<Index> ones = in_order_of_zeros(a.factors, Op::none);
        const UnitColumns b(job.report.n, type, ones);
        Solution question(job, a.factors, type, b, Op::none, &a.inverse);
        question.ones = ones;
        question.follows_ones = true;
        question.variant = " diagonal";
        question.excerpt.emplace(job.report.n);
        return solve_with(job, a, question, destination.through(*result));
    }
    Diagonal question(job, a.factors, type);
    question.excerpt.emplace(job.report.n);
    KeptAnswer answer(job, a, question, destination.through(*result));
    answer.judge(answer.measure().figures);
    answer.run().deliver(question.excerpt->diagonal());
    answer.run().publish();
    return answer.run().flops();
}

Report lines_of_inverse(Job& job, Matrix& a, const Destination& destination, Scalar type) {
    const Lines lines(job.options);
    const UnitColumns b(job.report.n, type, lines.solved);
    const InLayout result(*destination.matrix, lines.layout);
    Destination picking = destination.through(*result);
    picking.picked_rows = lines.picked;
    return job.finish(
        publish(Factored::of(job, a, lines.layout, type, {.b = b, .ones = lines.solved}, picking)));
}

double lines_of_inverse(Job& job, const KeptFactors& a, const Destination& destination) {
    Lines lines(job.options);
    const bool all = lines.solved.empty();
    lines.layout = all ? destination.matrix->layout : lines.layout;
    // A row of the inverse is the conjugate of a column of the adjoint's.
    const bool is_own_transpose = a.factors.method->flip == Op::transpose;
    const Op op = lines.layout == Layout::row_major && !is_own_transpose ? Op::adjoint : Op::none;
    const std::vector<Index> every = all ? in_order_of_zeros(a.factors, op) : std::vector<Index>{};
    const std::span<const Index> ones = all ? every : lines.solved;
    const InLayout result(*destination.matrix, lines.layout);
    ConjugatedMatrix conjugated(*result);
    Destination picking = destination.through(op == Op::adjoint ? conjugated : *result);
    picking.picked_rows = lines.picked;

    const UnitColumns b(job.report.n, a.values->type, ones);
    Solution question(job, a.factors, a.values->type, b, op, op == Op::none ? &a.inverse : nullptr);
    question.ones = ones;
    question.follows_ones = all;
    question.variant = all ? " all" : "";
    return solve_with(job, a, question, picking);
}

} // namespace tileinv
