#include "checks/row_sums.hpp"

#include "tiles/card.hpp"
#include "tiles/parallel.hpp"

#include <cmath>
#include <numeric>
#include <optional>

namespace tileinv {

namespace {

/// Rows whose sums stay in a core's cache.
constexpr Index rows_at_once = 4096;
/// A thread's rows of a column are too few for the processor's own prefetch.
constexpr Index rows_a_prefetch = 32;

template <class T, class Seen>
TILEINV_VECTORIZED void accumulate(Block block, const RowSums::Column* columns, double* planes,
                                   Index stride) {
    std::array<const Real<T>*, columns_at_once> values{};
    std::array<RowSums::Column, columns_at_once> own{};
    for (int j = 0; j < columns_at_once; ++j) {
        own[j] = j < block.columns ? columns[j] : RowSums::Column{};
        values[j] = j < block.columns ? block.column<Real<T>>(j + own[j].displacement) : values[0];
    }
    for (Index begin = 0; begin < block.rows; begin += rows_a_prefetch) {
        const Index end = std::min(begin + rows_a_prefetch, block.rows);
        for (int j = 0; j < columns_at_once; ++j) {
            for (Index row = begin; row < end; row += cache_line / sizeof(T)) {
                __builtin_prefetch(block.column<T>(j + own[j].ahead) + row, 0, 2);
            }
        }
#ifndef __clang__
#pragma GCC ivdep
#endif
        for (Index row = begin; row < end; ++row) {
            std::array<double, 10> sums{};
#pragma GCC unroll 10
            for (int plane = 0; plane < 10; ++plane) {
                sums[plane] = planes[plane * stride + row];
            }
#pragma GCC unroll 8
            for (int j = 0; j < columns_at_once; ++j) {
                const ProbeRow& probes = own[j].probes;
                const double real =
                    static_cast<Seen>(values[j][is_complex_v<T> ? 2 * row : row]) * own[j].weight;
                double magnitude = std::abs(real);
#pragma GCC unroll 8
                for (int p = 0; p < 8; ++p) {
                    sums[p] += real * probes[p];
                }
                if constexpr (is_complex_v<T>) {
                    const double imaginary = static_cast<Seen>(values[j][2 * row + 1]) * own[j].weight;
#pragma GCC unroll 8
                    for (int p = 0; p < 8; ++p) {
                        sums[p] += imaginary * (p % 2 == 0 ? -probes[p + 1] : probes[p - 1]);
                    }
                    magnitude = rough_modulus(magnitude, std::abs(imaginary));
                }
                sums[8] += magnitude;
                magnitude *= own[j].largest_weight;
                sums[9] = sums[9] > magnitude ? sums[9] : magnitude;
            }
#pragma GCC unroll 10
            for (int plane = 0; plane < 10; ++plane) {
                planes[plane * stride + row] = sums[plane];
            }
        }
    }
}

/// The threads that take whole columns, if each one's rows of a column would be too few to read at full
/// speed.
Index column_sharers(Block columns, int threads) {
    constexpr Index tallest = 16384;
    constexpr Index shortest_run_bytes = 8192;
    constexpr Index fewest_columns = 48; // to outweigh a thread's sums
    const Index useful = parallel_parts(threads, columns.columns, columns.column_bytes());
    const Index sharers = std::min({useful, columns.columns / fewest_columns, Index{32}});
    const bool is_short = columns.rows <= tallest && columns.column_bytes() <= shortest_run_bytes * useful;
    return is_short && 2 * sharers >= useful ? sharers : 1;
}

} // namespace

void RowSums::add_to_each(const std::vector<std::pair<RowSums&, Columns>>& sums, Block columns,
                          Scalar seen_as, int threads, Index first_row) {
    if (columns.card != nullptr) {
        std::ranges::for_each(
            sums, [&](const auto& each) { each.first.add_on_card(columns, each.second, first_row); });
        return;
    }
    if (column_sharers(columns, threads) > 1) {
        for (const auto& each : sums) {
            each.first.share(columns, threads, [&](RowSums& own, Span some, int own_threads) {
                add_to_each({{own, [&](Index j) { return each.second(some.begin + j); }}},
                            columns.columns_in(some), seen_as, own_threads, first_row);
            });
        }
        return;
    }
    std::vector<Column> weights(sums.size() * columns.columns);
    for (Index index = 0; index < std::ssize(weights); ++index) {
        weights[index] = sums[index / columns.columns].second(index % columns.columns);
    }
    for (Index index = 0; index + columns_at_once < std::ssize(weights); ++index) {
        weights[index].ahead = columns_at_once + weights[index + columns_at_once].displacement;
    }
    parallel_spans(threads, columns.rows, columns.columns * size_of(columns.type), [&](Span own) {
        for (const Span rows : split(own, ceil_div(own.size(), ceil_div(own.size(), rows_at_once)))) {
            for (Index j = 0; j < columns.columns; j += columns_at_once) {
                const Block part = columns(rows, {j, std::min(j + columns_at_once, columns.columns)});
                for (Index index = 0; index < std::ssize(sums); ++index) {
                    sums[index].first.add_part(part, first_row + rows.begin, seen_as,
                                               &weights[index * columns.columns + j]);
                }
            }
        }
    });
}

void RowSums::add_on_card(Block columns, const Columns& column, Index first_row) {
    std::vector<Card::ColumnWeights> weights(columns.columns);
    for (Index j = 0; j < columns.columns; ++j) {
        const Column own = column(j);
        weights[j] = {own.weight, own.probes, own.largest_weight};
    }
    const std::vector<double> found = columns.card->sum_rows(columns, weights);
    for (Index plane = 0; plane < 10; ++plane) {
        for (Index row = 0; row < columns.rows; ++row) {
            double& all = planes_[plane * stride_ + first_row + row];
            const double value = found[plane * columns.rows + row];
            all = plane < 9 ? all + value : std::max(all, value);
        }
    }
}

void RowSums::add_part(Block part, Index first_row, Scalar seen_as, const Column* columns) {
    const auto kernel = dispatch(part.type, [&]<class T>(T) {
        return is_single(seen_as) ? accumulate<T, float> : accumulate<T, Real<T>>;
    });
    kernel(part, columns, &planes_[first_row], stride_);
}

void RowSums::share(Block columns, int threads, const std::function<void(RowSums&, Span, int)>& body) {
    const Index sharers = column_sharers(columns, threads);
    if (sharers <= 1) {
        body(*this, {0, columns.columns}, threads);
        return;
    }
    std::vector<std::optional<RowSums>> parts(sharers);
    parallel_for(threads, sharers, [&](Index sharer) {
        body(parts[sharer].emplace(rows_),
             {columns.columns * sharer / sharers, columns.columns * (sharer + 1) / sharers}, 1);
    });
    parallel_spans(threads, 10, 8 * stride_ * sharers, [&](Span planes) {
        for (const std::optional<RowSums>& part : parts) {
            for (Index index = planes.begin * stride_; part && index < planes.end * stride_; ++index) {
                const double value = part->planes_[index];
                planes_[index] =
                    index < 9 * stride_ ? planes_[index] + value : std::max(planes_[index], value);
            }
        }
    });
}

void RowSums::combine(Ranks& ranks) {
    ranks.reduce(Ranks::Reduction::sum, std::span(planes_).first(9 * stride_));
    ranks.reduce(Ranks::Reduction::max, std::span(planes_).last(stride_));
}

ProbeRow RowSums::products(Index row) const {
    ProbeRow found{};
    for (Index p = 0; p < std::ssize(found); ++p) {
        found[p] = planes_[p * stride_ + row];
    }
    return found;
}

} // namespace tileinv
