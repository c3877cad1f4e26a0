#include "algorithms/question.hpp"

#include "codelets/symmetric_pivots.hpp"
#include "tiles/finite.hpp"
#include "tiles/parallel.hpp"
#include "tiles/permutation.hpp"

namespace tileinv {

namespace {

/// The power of two d that brings R b d to about 1. A fresh job takes the one that brings b d there instead,
/// wherever that is as safe from underflow and overflow, since checkpoints of format 1 hold tiles that were
/// scaled so.
double scale_of_right_side(Block b, std::span<const double> row_scales, bool is_factored) {
    const auto exponent_of = [](double value) { return (std::bit_cast<std::int64_t>(value) >> 52) - 1022; };
    Index scaled = -4096;
    Index largest_scale = -4096;
    dispatch(b.type, [&]<class T>(T) {
        for (Index i = 0; i < b.rows; ++i) {
            const double size = std::max<double>(std::abs(std::real(b.column<T>(0)[i])),
                                                 std::abs(std::imag(b.column<T>(0)[i])));
            scaled = std::max(scaled, size > 0 ? exponent_of(size) + exponent_of(row_scales[i]) : scaled);
            largest_scale = std::max(largest_scale, size > 0 ? exponent_of(row_scales[i]) : largest_scale);
        }
    });
    const double plain = scale_for(largest_in(b, 0));
    const Index offset = scaled + exponent_of(plain);
    const bool plain_is_safe =
        std::abs(offset) < (is_single(b.type) ? 40 : 400) && largest_scale - offset < 800;
    return scaled == -4096 || (plain_is_safe && !is_factored)
               ? plain
               : std::ldexp(1.0, static_cast<int>(std::clamp<Index>(-scaled, -1020, 1020)));
}

} // namespace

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
        judge_part(excerpt_error(), job_.report);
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
    Workload workload = !start.method.is_cholesky()
                            ? Inversion::workload(start)
                            : lower_inversion(job_.report.n, type_, start, factors_.scaling);
    workload.variant = " diagonal";
    return workload;
}

void Diagonal::start() {
    check_.reset();
    if (!factors_.method->is_cholesky()) {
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
    if (start.method.structure == Structure::symmetric) {
        std::ranges::for_each(right_.leading_zeros, [](Index& zeros) { zeros -= zeros % pivot_block; });
    }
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
    is_factored_ = start.is_factored();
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
        const std::vector<double> largest = largest_in_columns(columns, job_.threads);
        for (Index j = 0; j < columns.columns; ++j) {
            require_usable(b_, columns.columns_in({j, j + 1}), first + j, largest[j]);
        }
        return true;
    });
}

void Solution::prepare(Originals& originals) {
    if (right_.op == Op::adjoint) {
        adjoint_ = factors_.fingerprint.adjoint();
    }
    right_.tolerance = {.entrywise = factors_.scaling.tolerance.entrywise};
    const std::span<const double> row_scales = system().row_scales;
    SolutionCheck& check =
        check_.emplace(system(), right_.scales, type_,
                       ones.empty() ? SolutionCheck::Size::of_each_column : SolutionCheck::Size::of_whole);
    originals.visit(right_operand, "scan", [&](Block columns, Index first) {
        parallel_spans(job_.threads, columns.columns, columns.column_bytes(), [&](Span some) {
            for (Index j = some.begin; j < some.end; ++j) {
                right_.scales[first + j] =
                    scale_of_right_side(columns.columns_in({j, j + 1}), row_scales, is_factored_);
            }
        });
        check.expect(columns, first, job_.threads);
        return true;
    });
    if (!right_.with_probes) {
        return;
    }
    // R⁻¹ V, so that the scaled system's right-hand side is V. The check takes it from before any underflow.
    std::vector<ProbeRow> rows = probe_rows(b_.rows);
    std::ranges::transform(rows, row_scales, rows.begin(),
                           [](const ProbeRow& row, double scale) { return row * (1 / scale); });
    const Buffer exact(b_.rows, probes_.columns, scalar_with(is_complex(type_), false));
    copy(rows, exact.block());
    check.expect(exact.block(), b_.columns, job_.threads);
    copy(exact.block(), probes_values_.block());
    originals.forget(probes_operand);
    originals.visit(probes_operand, "scan", [](Block, Index) { return true; }); // for a checkpoint's hash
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
