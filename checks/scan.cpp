#include "checks/scan.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <atomic>
#include <bit>
#include <thread>

namespace tileinv {

namespace {

constexpr Index fewest_shared_rows = 64;

} // namespace

void require_finite(const Matrix& matrix, Block columns, Index first, Index first_row) {
    for (Index j = 0; j < columns.columns; ++j) {
        for (Index i = 0; i < columns.rows; ++i) {
            const Complex value = entry(columns, i, j);
            if (std::isfinite(value.real()) && std::isfinite(value.imag())) {
                continue;
            }
            const bool narrowed = is_single(columns.type) && !is_single(matrix.type);
            const char* what =
                is_missing(value.real())
                    ? "a missing value (its fill value or R's NA, or never written or out of its valid range)"
                : std::isnan(value.real()) || std::isnan(value.imag()) ? "NaN"
                : narrowed ? "Inf, or a value too large for single precision,"
                           : "Inf";
            fail<InputError>("{} holds {} at {}", matrix.label, what,
                             matrix.position(first_row + i, first + j));
        }
    }
}

void require_no_underflow(const Matrix& matrix, Block columns, Index first) {
    constexpr double tiniest = std::numeric_limits<float>::min();
    for (Index j = 0; j < columns.columns && is_single(columns.type) && !is_single(matrix.type); ++j) {
        if (largest_in(columns, j) < tiniest) {
            const Buffer stored(matrix.rows, 1, matrix.type);
            matrix.read(0, first + j, stored.block(), 1);
            if (const double largest = largest_in(stored.block(), 0); largest > 0 && largest < tiniest) {
                fail<InputError>(
                    "{} holds values too small for single precision, from {} on: use --precision double",
                    matrix.label, matrix.position(0, first + j));
            }
        }
    }
}

Scan::Scan(const Matrix& matrix, Kind kind, ScaleHint hint)
    : column_scales(matrix.columns), matrix_(matrix), kind_(kind), hint_(std::move(hint)), sums_(matrix.rows),
      zero_column_(matrix.columns) {}

double Scan::scale_of(Block columns, Index first, Index j, double largest) const {
    if (!hint_.columns.empty()) {
        return hint_.columns[first + j];
    }
    return kind_ == Kind::general ? scale_for(largest) : definite_scale(entry(columns, first + j, j));
}

// Each thread has its own rows. They agree on a few columns' scales, and add those columns while they are
// still cached, so memory is read once.
void Scan::add_to(RowSums& sums, Block columns, Index first, std::span<double> largest_found, int threads) {
    const Index sharers = parallel_parts(threads, columns.rows / fewest_shared_rows,
                                         fewest_shared_rows * columns.columns * size_of(columns.type));
    // Each thread's largest magnitudes, as bits, which let NaN count as the largest.
    std::vector<std::int64_t> found(sharers * columns.columns);
    const auto largest = [&](Index j) {
        std::int64_t bits = 0;
        for (Index sharer = 0; sharer < sharers; ++sharer) {
            bits = std::max(bits, found[sharer * columns.columns + j]);
        }
        return std::bit_cast<double>(bits);
    };
    // A thread's part of a step must outlast the wait for the others.
    const Index step =
        round_up(ceil_div(sharers * parallel_grain / 3, columns.column_bytes()), columns_at_once);
    std::atomic<Index> measured = 0;
    parallel_for(threads, sharers, [&](Index sharer) {
        const Span rows{columns.rows * sharer / sharers, columns.rows * (sharer + 1) / sharers};
        const Block own = columns.rows_in(rows);
        for (Index begin = 0; begin < columns.columns; begin += step) {
            const Span some{begin, std::min(begin + step, columns.columns)};
            for (Index j = some.begin; j < some.end; ++j) {
                found[sharer * columns.columns + j] = std::bit_cast<std::int64_t>(largest_in(own, j));
            }
            ++measured;
            // A std::barrier would sleep, and a virtual core can take longer to wake than a step does.
            while (measured < sharers * (begin / step + 1)) {
                std::this_thread::yield();
            }
            for (Index j = some.begin; j < some.end; j += columns_at_once) {
                const Span few{j, std::min(j + columns_at_once, some.end)};
                std::array<RowSums::Column, columns_at_once> weights{};
                for (Index k = few.begin; k < few.end; ++k) {
                    weights.at(k - j) = {scale_of(columns, first, k, largest(k)), probe_row(first + k), 1, 0,
                                         step};
                }
                sums.add_part(own.columns_in(few), rows.begin, columns.type, weights.data());
            }
        }
    });
    for (Index j = 0; j < columns.columns; ++j) {
        largest_found[j] = largest(j);
    }
}

bool Scan::add(Block columns, Index first, int threads) {
    complex_ = is_complex(columns.type);
    if (kind_ == Kind::maybe_definite &&
        !may_be_definite(columns.rows_in({first, first + columns.columns}))) {
        return false;
    }
    std::vector<double> largest(columns.columns);
    sums_.share(columns, threads, [&](RowSums& sums, Span some, int own_threads) {
        add_to(sums, columns.columns_in(some), first + some.begin, std::span(largest).subspan(some.begin),
               own_threads);
    });
    for (Index j = 0; j < columns.columns; ++j) {
        const double magnitude = largest[j];
        if (!std::isfinite(magnitude)) {
            require_finite(matrix_, columns.columns_in({j, j + 1}), first + j);
        }
        if (magnitude < std::numeric_limits<float>::min()) {
            require_no_underflow(matrix_, columns.columns_in({j, j + 1}), first + j);
        }
        zero_column_ = magnitude == 0 ? std::min(zero_column_, first + j) : zero_column_;
        column_scales[first + j] = scale_of(columns, first, j, magnitude);
    }
    locality_.add(columns, first, threads);
    pattern_.add(columns, first, threads);
    return true;
}

void Scan::finish(Ranks& ranks) {
    sums_.combine(ranks);
    locality_.combine(ranks);
    ranks.reduce(Ranks::Reduction::max, column_scales);
    pattern_.combine(ranks);
    zero_column_ = ranks.reduced(Ranks::Reduction::min, zero_column_);
    complex_ = ranks.reduced(Ranks::Reduction::max, Index{complex_ ? 1 : 0}) != 0;
    row_scales.resize(matrix_.rows);
    for (Index i = 0; i < matrix_.rows; ++i) {
        row_scales[i] = kind_ == Kind::general ? scale_for(sums_.largest_magnitude(i)) : column_scales[i];
        row_scales[i] /= hint_.jitters_rows ? static_cast<double>(1 << mix(i) % 4) : 1;
    }
}

double Scan::norm() const {
    double largest = 0;
    for (Index i = 0; i < matrix_.rows; ++i) {
        largest = std::max(largest, sums_.magnitude_sum(i) * row_scales[i]);
    }
    return largest;
}

Scaling Scan::scaling() const {
    // Unscaling both sides can make an entry that is small in its row and its column the largest of all. With
    // R = C it cannot pass the diagonal.
    const double magnification =
        kind_ == Kind::general ? std::min(spread_of(row_scales), spread_of(column_scales)) : 1;
    return {row_scales, column_scales, tolerance_for(locality_, matrix_.rows, magnification)};
}

std::string Scan::zero_line() const {
    const auto line = [&](bool stored_row, Index index) {
        return fmt::format("{} {} (counting from 0)",
                           stored_row == (matrix_.layout == Layout::column_major) ? "row" : "column", index);
    };
    if (zero_column_ < matrix_.columns) {
        return line(false, zero_column_);
    }
    const Index row = vanished_row();
    // Under a small enough scale, it may only have underflowed.
    return row < matrix_.rows && std::ranges::min(column_scales) > 0x1p-100 ? line(true, row) : "";
}

Index Scan::vanished_row() const {
    Index row = 0;
    while (row < matrix_.rows && sums_.largest_magnitude(row) > 0) {
        ++row;
    }
    return row;
}

// Vᴴ A V is Hermitian if A is. Its diagonal is left out of the size, since it grows with A's trace.
double Scan::relative_asymmetry() const {
    const double unit = kind_ == Kind::general ? 1 / std::ranges::max(column_scales) : 1;
    std::array<ProbeRow, 8> parts{}; // of Vᵀ C A C V, with the probes taken as eight real columns
    for (Index i = 0; i < matrix_.rows; ++i) {
        const ProbeRow left = probe_row(i);
        const ProbeRow right = sums_.products(i) * (column_scales[i] * unit);
        for (int p = 0; p < 8; ++p) {
            for (int q = 0; q < 8; ++q) {
                parts[p][q] += left[p] * right[q];
            }
        }
    }
    const auto gram = [&](int p, int q) {
        return complex_ ? Complex(parts[2 * p][2 * q] + parts[2 * p + 1][2 * q + 1],
                                  parts[2 * p][2 * q + 1] - parts[2 * p + 1][2 * q])
                        : Complex(parts[p][q]);
    };
    const int count = complex_ ? 4 : 8;
    double difference = 0;
    double size = 0;
    for (int p = 0; p < count; ++p) {
        for (int q = 0; q < count; ++q) {
            difference += std::norm(gram(p, q) - std::conj(gram(q, p)));
            size += p == q ? 0 : std::norm(gram(p, q));
        }
    }
    return std::sqrt(difference / size);
}

} // namespace tileinv
