#include "algorithms/sensitivity.hpp"

#include "codelets/cpu/cpu_blas.hpp"
#include "tiles/parallel.hpp"
#include "tiles/permutation.hpp"

#include <numeric>

namespace tileinv {

namespace {

/// Calls `body` with each strip of the factors in double precision, and with the span of its diagonal block.
void for_each_strip(Job& job, const Matrix& factors, bool descending,
                    const std::function<void(Block strip, Span own)>& body) {
    const Scalar type = scalar_with(is_complex(factors.type), false);
    std::vector<Span> strips =
        split({0, factors.columns}, ceil_div(32 * parallel_grain, factors.rows * size_of(type)));
    const Buffer buffer(factors.rows, strips[0].size(), type);
    if (descending) {
        std::ranges::reverse(strips);
    }
    for (const Span& own : strips) {
        job.progress("check", static_cast<double>(&own - strips.data()) / static_cast<double>(strips.size()));
        const Block strip = buffer.block().columns_in({0, own.size()});
        factors.read(0, own.begin, strip, job.threads);
        body(strip, own);
    }
}

/// |T| y
std::vector<double> magnitudes_times(Job& job, const Matrix& factors, TriangularFactor factor,
                                     const std::vector<double>& y) {
    std::vector<double> product = factor.part == Part::strictly_lower ? y : std::vector<double>(y.size());
    for_each_strip(job, factors, false, [&](Block strip, Span own) {
        dispatch(strip.type, [&]<class T>(T) {
            for (Index j = own.begin; j < own.end; ++j) {
                const T* values = strip.column<T>(j - own.begin);
                const Span rows = rows_of(factor.part, strip.rows, j);
                for (Index i = rows.begin; i < rows.end; ++i) {
                    product[factor.op == Op::none ? i : j] +=
                        magnitude(values[i]) * y[factor.op == Op::none ? j : i];
                }
            }
        });
    });
    return product;
}

} // namespace

double error_from_sensitivity(Job& job, const KeptFactors& kept, Op op, std::span<const double> rows) {
    constexpr double roundings = 8;
    const Matrix& values = *kept.values;
    const Factors& factors = kept.factors;
    const Index n = values.rows;
    // The factors of Âᴴ take the unknowns in the pivots' order.
    std::vector<Index> unknowns(n);
    std::iota(unknowns.begin(), unknowns.end(), 0);
    if (op == Op::adjoint && factors.method->swaps_rows()) {
        unknowns = permutation_of(factors.pivots.rows);
    }
    const std::vector<double>& scales = op == Op::none ? factors.scaling.columns : factors.scaling.rows;

    std::vector<double> sizes(n);
    std::ranges::transform(unknowns, sizes.begin(), [&](Index i) { return rows[i] / scales[i]; });
    const auto triangles = factors.method->triangles(op);
    sizes = magnitudes_times(job, values, triangles[0], magnitudes_times(job, values, triangles[1], sizes));

    // Underflow is to the scaled solution's largest entry, which is about 1, what rounding is to each.
    const double tiniest =
        is_single(values.type) ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    const double underflow = std::ranges::max(sizes) * (tiniest / unit_roundoff(values.type));
    std::ranges::for_each(sizes, [&](double& size) { size += underflow; });

    // Roundings of those sizes, with random signs.
    std::vector<ProbeRow> noise = probe_rows(n);
    std::ranges::transform(noise, sizes, noise.begin(),
                           [](const ProbeRow& row, double size) { return row * size; });
    const Scalar type = scalar_with(is_complex(values.type), false);
    const Buffer errors(n, probe_columns(type), type);
    copy(noise, errors.block());
    const auto blas = make_cpu_blas();
    for (const TriangularFactor factor : triangles) {
        for_each_strip(job, values, factor.solves_upwards(), [&](Block strip, Span own) {
            substitute(factor, n, own, errors.block().columns).run(*blas, strip, errors.block());
        });
    }

    double norm = 0;
    for (Index j = 0; j < errors.block().columns; ++j) {
        for (Index i = 0; i < n; ++i) {
            norm = std::hypot(norm, std::abs(entry(errors.block(), i, j)) * scales[unknowns[i]]);
        }
    }
    return roundings * unit_roundoff(values.type) * norm / std::sqrt(8.0);
}

} // namespace tileinv
