#include "algorithms/question.hpp"

#include "tiles/finite.hpp"
#include "tiles/parallel.hpp"
#include "tiles/permutation.hpp"

namespace tileinv {

void Question::start_watching() {
    started_ = true;
    // An excerpt is held in double precision.
    narrowing_ = {excerpt ? Scalar::float64 : type_, job_.report.type};
    if (excerpt) {
        excerpt->start();
    }
}

void Question::watch(const ResultColumns& columns) {
    excerpt ? excerpt->add(columns, job_.threads) : narrowing_.add(columns.block, job_.threads);
}

void Question::judge_delivery() {
    if (excerpt) {
        excerpt->combine(job_.ranks);
        narrowing_.add(std::array{excerpt->largest()});
        judge(*excerpt, job_.report);
    }
    narrowing_.combine(job_.ranks);
    judge(narrowing_, job_.report);
}

Workload Inversion::workload(Start start) {
    Workload workload = inversion(job_.report.n, type_, start, factors_.scaling, places_, job_.threads);
    if (excerpt) {
        workload.result.reset();
        workload.variant = " diagonal of the whole";
    }
    return workload;
}

void Inversion::start() {
    start_watching();
    places_.forget();
    check_.emplace(factors_.fingerprint, job_.report.n);
}

void Inversion::add(const Tile& /*tile*/, const ResultColumns& columns) {
    check_->add(columns, job_.threads);
    watch(columns);
}

Measurement Inversion::measure() {
    Measurement measured = check_->finish(job_.ranks);
    if (!excerpt) {
        narrowing_.add(measured.rows.result);
    }
    return measured;
}

Workload Diagonal::workload(Start start) {
    Workload workload = start.method.swaps_rows()
                            ? Inversion::workload(start)
                            : lower_inversion(job_.report.n, type_, start, factors_.scaling);
    workload.variant = " diagonal";
    return workload;
}

void Diagonal::start() {
    check_.reset();
    if (factors_.method->swaps_rows()) {
        Inversion::start();
        return;
    }
    start_watching();
    check_.emplace(factors_.fingerprint, job_.report.n);
}

void Diagonal::add(const Tile& tile, const ResultColumns& columns) {
    check_ ? check_->add(columns.block, tile.columns.begin, job_.threads) : Inversion::add(tile, columns);
}

Measurement Diagonal::measure() {
    if (!check_) {
        return Inversion::measure();
    }
    Measurement measured = check_->finish(job_.ranks, type_);
    // Each entry is vouched for, so none may be lost in narrowing. Ranks add up their excerpts.
    for (Index i = 0; i < job_.report.n && job_.ranks.rank == 0; ++i) {
        excerpt->add_entry(i, check_->entry(i));
        narrowing_.add(std::array{check_->entry(i)});
    }
    return measured;
}

Solution::Solution(Job& job, const Factors& factors, Scalar type, const Matrix& b, Op op,
                   const InverseSizes* known)
    : Question(job, factors, type), b_(b), known_(known), right_{.columns = b.columns,
                                                                 .op = op,
                                                                 .with_probes = known == nullptr,
                                                                 .scales = std::vector<double>(b.columns)},
      probes_values_(b.rows, known == nullptr ? probe_columns(type) : 0, type),
      probes_(probes_values_.block()) {
    fill_zero(probes_values_.block());
}

void Solution::find_swaps_and_zeros(Start start) {
    const bool swaps = start.method.swaps_rows();
    if (swaps && start.is_factored()) {
        undoing_swaps_ =
            right_.op == Op::adjoint ? undoing_swaps(factors_.pivots.rows) : std::vector<Index>{};
        right_.swaps = right_.op == Op::adjoint ? undoing_swaps_ : factors_.pivots.rows;
    }
    right_.leading_zeros.assign(ones.begin(), ones.end());
    if (ones.empty() || !swaps || right_.op == Op::adjoint) {
        return;
    }
    // Where the swaps take a row is known only if the factors are.
    const std::vector<Index> places = start.is_factored()
                                          ? permutation_of(undoing_swaps(factors_.pivots.rows))
                                          : std::vector<Index>(b_.rows);
    std::ranges::transform(ones, right_.leading_zeros.begin(), [&](Index one) { return places[one]; });
}

Workload Solution::workload(Start start) {
    find_swaps_and_zeros(start);
    Workload workload = solution(b_.rows, type_, start, factors_.scaling, right_, keeps_factors);
    workload.variant = variant;
    if (follows_ones) {
        workload.places = [this] { return ones; };
    }
    if (keeps_factors || (excerpt && !excerpt->diagonal().empty())) {
        workload.result.reset();
    }
    workload.written_afterwards = keeps_factors ? b_.rows * b_.rows : 0;
    return workload;
}

void Solution::screen(Originals& originals) {
    originals.visit(right_operand, "scan", [&](Block columns, Index first) {
        const std::span<double> own = std::span(right_.scales).subspan(first, columns.columns);
        parallel_spans(job_.threads, columns.columns, columns.column_bytes(), [&](Span some) {
            for (Index j = some.begin; j < some.end; ++j) {
                own[j] = largest_in(columns, j);
            }
        });
        for (Index j = 0; j < columns.columns; ++j) {
            require_usable(b_, columns.columns_in({j, j + 1}), first + j, own[j]);
            own[j] = scale_for(own[j]);
        }
        return true;
    });
}

void Solution::prepare(Originals& originals) {
    if (right_.op == Op::adjoint) {
        adjoint_ = factors_.fingerprint.adjoint();
    }
    right_.tolerance = {.entrywise = factors_.scaling.tolerance.entrywise};
    SolutionCheck& check = check_.emplace(system(), right_.scales, type_);
    if (right_.with_probes) {
        // R⁻¹ V, so that the scaled system's right-hand side is V.
        std::vector<ProbeRow> rows = probe_rows(b_.rows);
        std::ranges::transform(rows, system().row_scales, rows.begin(),
                               [](const ProbeRow& row, double scale) { return row * (1 / scale); });
        copy(rows, probes_values_.block());
        originals.forget(probes_operand);
    }
    for (const int operand : {right_operand, probes_operand}) {
        originals.visit(operand, "scan", [&](Block columns, Index first) {
            check.expect(columns, first + (operand == probes_operand ? b_.columns : 0), job_.threads);
            return true;
        });
    }
}

void Solution::start() {
    start_watching();
    check_->start();
}

void Solution::add(const Tile& tile, const ResultColumns& columns) {
    const bool is_probes = tile.operand == probes_operand;
    check_->add(columns.block, tile.columns.begin + (is_probes ? b_.columns : 0), job_.threads);
    if (!is_probes && !keeps_factors) {
        watch(columns);
    }
}

Measurement Solution::measure() {
    if (known_ == nullptr) {
        found_ = check_->inverse_sizes(job_.ranks);
    }
    return check_->finish(job_.ranks, inverse_sizes());
}

} // namespace tileinv
