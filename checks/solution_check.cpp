#include "checks/solution_check.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

using Reduction = Ranks::Reduction;

/// Lets NaN count as the largest.
double worse(double a, double b) { return std::isnan(b) ? INFINITY : std::max(a, b); }

template <class T>
TILEINV_VECTORIZED void scale_rows(const T* values, double factor, std::span<const double> scales,
                                   Wide<T>* scaled) {
    for (std::size_t i = 0; i < scales.size(); ++i) {
        scaled[i] = convert<Wide<T>>(values[i]) * factor * scales[i];
    }
}

/// Returns the norm of `unit` times the values, and raises `largest` to `weight` times their magnitudes.
template <class T>
TILEINV_VECTORIZED double add_magnitudes(const T* values, double unit, double weight,
                                         std::span<double> largest) {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::size_t i = 0; i < largest.size(); ++i) {
        const double size = std::abs(std::real(values[i]) * unit) + std::abs(std::imag(values[i]) * unit);
        largest[i] = largest[i] > size * weight ? largest[i] : size * weight;
        squares += size * size;
    }
    return std::sqrt(squares);
}

Buffer scaled_column(Block like) { return {like.rows, 1, scalar_with(is_complex(like.type), false)}; }

} // namespace

InverseSizes::InverseSizes(std::vector<double> row_norms, double probes_residual,
                           std::span<const double> column_scales)
    : rows(std::move(row_norms)), residual(probes_residual), spread(spread_of(rows)) {
    const double unit = reciprocal_of(std::ranges::max(column_scales));
    for (std::size_t i = 0; i < rows.size(); ++i) {
        largest = worse(largest, rows[i]);
        weighted_norm = std::hypot(weighted_norm, column_scales[i] * unit * rows[i]);
    }
}

SolutionCheck::SolutionCheck(const Fingerprint& a, std::span<const double> scales, Scalar type, Size size)
    : a_(a), scales_(scales), type_(type), size_(size), unscaling_(a.rows()),
      expected_(columns() + probe_columns(type)) {
    std::ranges::transform(a.column_scales, unscaling_.begin(), reciprocal_of);
    largest_scale_ = std::ranges::max(a.column_scales);
}

SolutionCheck::Probed SolutionCheck::probe(Block column, Index index, std::span<const double> row_scales,
                                           std::span<const ProbeRow> probes, Block scaled) const {
    dispatch(column.type, [&]<class T>(T) {
        scale_rows(column.column<T>(0), index < columns() ? scales_[index] : 1, row_scales,
                   scaled.column<Wide<T>>(0));
    });
    Probed probed{.unit = scale_for(largest_in(scaled, 0))};
    multiply_in_place(scaled, probed.unit);
    probed.norm = std::sqrt(squares_in(scaled, 0));
    const double weight = 1;
    add_adjoint_products(scaled, &weight, probes.data(), &probed.products);
    return probed;
}

void SolutionCheck::expect(Block b, Index first, int threads) {
    parallel_spans(threads, b.columns, 8 * b.column_bytes(), [&](Span some) {
        const Buffer scaled = scaled_column(b);
        for (Index j = some.begin; j < some.end; ++j) {
            expected_[first + j] =
                probe(b.columns_in({j, j + 1}), first + j, a_.row_scales, a_.left_probes, scaled.block());
        }
    });
}

void SolutionCheck::start() { findings_ = {}; }

void SolutionCheck::measure(Block x, Index index, Block scaled, Findings& findings) const {
    const Probed& wanted = expected_[index];
    const Probed found = probe(x, index, unscaling_, a_.left_products, scaled);
    if (found.norm == 0) {
        findings.vanished = std::max(findings.vanished, wanted.norm);
        return;
    }
    // The residual is in the units of x̂ times its `unit`.
    const double to_found = found.unit / wanted.unit;
    const double residual = std::sqrt(squared_distance(wanted.products * to_found, found.products) / 8);
    if (index >= columns()) {
        findings.probes_squares += std::pow(residual / found.unit, 2) / 8;
        findings.inverse_squares.resize(x.rows);
        for (Index i = 0; i < x.rows; ++i) {
            findings.inverse_squares[i] += std::norm(entry(scaled, i, 0) / found.unit) / 8;
        }
        return;
    }
    findings.rows.resize(x.rows);
    const double unit = scale_for(largest_in(x, 0));
    const double weight = size_ == Size::of_whole ? reciprocal_of(unit) : 1;
    const double norm = dispatch(
        x.type, [&]<class T>(T) { return add_magnitudes(x.column<T>(0), unit, weight, findings.rows); });
    // Probes cannot see less than their own rounding.
    const double seen = std::max(residual, unit_roundoff(Scalar::float64) * found.norm);
    findings.residual = worse(findings.residual, residual / (wanted.norm * to_found));
    const double error =
        std::log2(seen) + std::ilogb(largest_scale_) - std::ilogb(found.unit) - std::ilogb(scales_[index]);
    const double size = std::log2(norm) - std::ilogb(unit);
    findings.error = worse(findings.error, size_ == Size::of_whole ? error : error - size);
    findings.size = std::max(findings.size, size_ == Size::of_whole ? size : 0);
}

void SolutionCheck::add(Block x, Index first, int threads) {
    parallel_spans(threads, x.columns, 8 * x.column_bytes(), [&](Span some) {
        const Buffer scaled = scaled_column(x);
        Findings own;
        for (Index j = some.begin; j < some.end; ++j) {
            measure(x.columns_in({j, j + 1}), first + j, scaled.block(), own);
        }
        const std::lock_guard lock(merging_);
        findings_.residual = std::max(findings_.residual, own.residual);
        findings_.error = std::max(findings_.error, own.error);
        findings_.size = std::max(findings_.size, own.size);
        findings_.vanished = std::max(findings_.vanished, own.vanished);
        findings_.probes_squares += own.probes_squares;
        const auto merge = [](std::vector<double>& all, const std::vector<double>& part, const auto& how) {
            all.resize(std::max(all.size(), part.size()));
            std::ranges::transform(part, all, all.begin(), how);
        };
        merge(findings_.rows, own.rows, [](double a, double b) { return std::max(a, b); });
        merge(findings_.inverse_squares, own.inverse_squares, std::plus());
    });
}

InverseSizes SolutionCheck::inverse_sizes(Ranks& ranks) {
    std::vector<double> rows = std::move(findings_.inverse_squares);
    rows.resize(a_.rows());
    ranks.reduce(Reduction::sum, rows);
    std::ranges::for_each(rows, [](double& row) { row = std::sqrt(row); });
    return {std::move(rows), std::sqrt(ranks.reduced(Reduction::sum, findings_.probes_squares)),
            a_.column_scales};
}

Measurement SolutionCheck::finish(Ranks& ranks, const InverseSizes& sizes) {
    const double size = ranks.reduced(Reduction::max, findings_.size);
    if (ranks.reduced(Reduction::max, findings_.vanished) > 0) {
        fail<SingularError>("the solution is too small for {}: scale the system", name(type_));
    }
    RowSizes rows{std::move(findings_.rows), sizes.rows};
    rows.result.resize(a_.rows());
    ranks.reduce(Reduction::max, rows.result);
    const double unit = scale_for(std::ranges::max(rows.result));
    std::ranges::for_each(rows.result, [unit](double& row) { row *= unit; });
    const double worst = ranks.reduced(Reduction::max, findings_.error);
    const double error = size > -INFINITY ? std::exp2(worst - size) * sizes.weighted_norm : 0;
    // Without B only the factors are asked for, and no choice of units magnifies their error.
    return {{.residual = std::hypot(ranks.reduced(Reduction::max, findings_.residual), sizes.residual),
             .error = columns() > 0 ? error : sizes.residual,
             .condition = sizes.largest * a_.norm,
             .inverse_norm = sizes.largest,
             .mismatch = sizes.spread},
            std::move(rows)};
}

} // namespace tileinv
