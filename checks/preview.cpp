#include "checks/preview.hpp"

#include "tiles/parallel.hpp"

namespace tileinv {

namespace {

/// Lines whose largest entries are this close need no scales of their own. The sample is held to less, since
/// a wrong guess wastes the scan.
constexpr double even_spread = 32;
constexpr double even_sample_spread = 8;

/// The largest magnitude in each row, among the diagonal and these columns.
std::vector<double> largest_in_rows(Block a, std::span<const Index> columns, int threads) {
    std::vector<double> largest(a.rows);
    parallel_spans(threads, a.rows, std::ssize(columns) * size_of(a.type), [&](Span rows) {
        dispatch(a.type, [&]<class T>(T) {
            for (Index i = rows.begin; i < rows.end; ++i) {
                largest[i] = magnitude(a.column<T>(i)[i]);
            }
            for (const Index j : columns) {
                for (Index i = rows.begin; i < rows.end; ++i) {
                    largest[i] = std::max<double>(largest[i], magnitude(a.column<T>(j)[i]));
                }
            }
        });
    });
    return largest;
}

} // namespace

std::optional<Scaling> preview(Block a, Scan::Kind kind, int threads) {
    const Index n = a.rows;
    const auto tolerance = [&](double magnification) {
        Locality locality;
        locality.add(a, 0, threads);
        return tolerance_for(locality, n, magnification);
    };
    if (kind != Scan::Kind::general) {
        if (!Symmetries::of(a).definite) {
            return std::nullopt;
        }
        std::vector<double> scales(n);
        for (Index i = 0; i < n; ++i) {
            scales[i] = definite_scale(entry(a, i, i));
        }
        return Scaling{scales, scales, tolerance(1)};
    }
    const std::vector<Index> sample = Locality::sample({0, n}, n);
    std::vector<double> largest = largest_in_rows(a, sample, threads);
    std::ranges::transform(sample, std::back_inserter(largest), [&](Index j) { return largest_in(a, j); });
    const double spread = spread_of(largest);
    if (!(spread <= even_sample_spread)) {
        return std::nullopt;
    }
    return Scaling{std::vector<double>(n, 1), std::vector(n, scale_for(std::ranges::max(largest))),
                   tolerance(2 * spread)};
}

bool agrees_with(const Scaling& previewed, const Scaling& scanned) {
    const auto is_near = [](std::span<const double> guessed, std::span<const double> found) {
        return spread_between(guessed, found) <= even_spread;
    };
    return is_near(previewed.rows, scanned.rows) && is_near(previewed.columns, scanned.columns);
}

} // namespace tileinv
