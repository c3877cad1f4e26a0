#include "checks/scan.hpp"

#include "tiles/finite.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <atomic>
#include <bit>
#include <thread>

namespace tileinv {

namespace {

constexpr Index fewest_shared_rows = 64;
/// Rows whose scales are this close weigh enough alike in a residual.
constexpr double even_row_spread = 16;

} // namespace

Scan::Scan(const Matrix& matrix, Kind kind, ScaleHint hint, Sides sides)
    : column_scales(matrix.columns), matrix_(matrix), kind_(kind), hint_(std::move(hint)), sides_(sides),
      diagonal_(is_definite() ? matrix.columns : 0), sums_(matrix.rows), zero_column_(matrix.columns) {
    if (sides == Sides::both || (sides == Sides::both_unless_symmetric && !is_definite())) {
        left_probes_ = probe_rows(matrix.rows);
        left_sums_.resize(matrix.columns);
    }
}

double Scan::scale_of(Index column, double largest) const {
    if (!hint_.columns.empty()) {
        return hint_.columns[column];
    }
    return is_definite() ? definite_scale(diagonal_[column])
                         : scale_for(kind_ == Kind::general ? largest : std::sqrt(largest));
}

std::vector<double> Scan::add_on_card(Block columns, Index first) {
    std::vector<double> largest = largest_in_columns(columns, 1);
    std::vector<double> scales(columns.columns);
    for (Index j = 0; j < columns.columns; ++j) {
        scales[j] = scale_of(first + j, largest[j]);
    }
    sums_.add(
        columns, columns.type,
        [&](Index j) {
            return RowSums::Column{scales[j], probe_row(first + j)};
        },
        1);
    if (!left_sums_.empty()) {
        add_adjoint_products(columns, scales.data(), left_probes_.data(), &left_sums_[first]);
    }
    return largest;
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
    std::vector<ProbeRow> left(left_sums_.empty() ? 0 : sharers * columns.columns);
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
                    weights.at(k - j) = {scale_of(first + k, largest(k)), probe_row(first + k), 1, 0, step};
                }
                sums.add_part(own.columns_in(few), rows.begin, columns.type, weights.data());
                if (!left.empty()) {
                    std::array<double, columns_at_once> scales{};
                    std::ranges::transform(weights, scales.begin(), &RowSums::Column::weight);
                    add_adjoint_products(own.columns_in(few), scales.data(), &left_probes_[rows.begin],
                                         &left[sharer * columns.columns + j]);
                }
            }
        }
    });
    for (Index j = 0; j < columns.columns; ++j) {
        largest_found[j] = largest(j);
    }
    for (Index index = 0; index < std::ssize(left); ++index) {
        ProbeRow& sum = left_sums_[first + index % columns.columns];
        std::ranges::transform(sum, left[index], sum.begin(), std::plus());
    }
}

bool Scan::add(Block columns, Index first, int threads) {
    complex_ = is_complex(columns.type);
    if (kind_ == Kind::maybe_definite || kind_ == Kind::maybe_symmetric) {
        seen_ = Symmetries::of(columns.rows_in({first, first + columns.columns}));
        if (!(is_definite() ? seen_.definite : seen_.symmetric)) {
            return false;
        }
    }
    if (is_definite()) {
        copy(columns.below({0, first}).diagonal(),
             Block::packed(&diagonal_[first], 1, columns.columns, Scalar::complex128));
    }
    std::vector<double> largest(columns.columns);
    if (columns.card != nullptr) {
        largest = add_on_card(columns, first);
    } else {
        sums_.share(columns, threads, [&](RowSums& sums, Span some, int own_threads) {
            add_to(sums, columns.columns_in(some), first + some.begin, std::span(largest).subspan(some.begin),
                   own_threads);
        });
    }
    for (Index j = 0; j < columns.columns; ++j) {
        const double magnitude = largest[j];
        require_usable(matrix_, columns.columns_in({j, j + 1}), first + j, magnitude);
        zero_column_ = magnitude == 0 ? std::min(zero_column_, first + j) : zero_column_;
        column_scales[first + j] = scale_of(first + j, magnitude);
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
    if (needs_second_pass()) {
        std::ranges::transform(left_probes_, row_scales, left_probes_.begin(),
                               [](const ProbeRow& row, double scale) { return row * scale; });
        std::ranges::fill(left_sums_, ProbeRow{});
    }
}

bool Scan::needs_second_pass() const {
    return !left_sums_.empty() && spread_of(row_scales) > even_row_spread;
}

void Scan::add_again(Block columns, Index first, int threads) {
    parallel_spans(columns.card != nullptr ? 1 : threads, columns.columns, columns.column_bytes(),
                   [&](Span some) {
                       add_adjoint_products(columns.columns_in(some), &column_scales[first + some.begin],
                                            left_probes_.data(), &left_sums_[first + some.begin]);
                   });
}

Fingerprint Scan::fingerprint(Ranks& ranks) {
    Fingerprint made{row_scales, column_scales, norm(), std::vector<ProbeRow>(rows())};
    for (Index i = 0; i < rows(); ++i) {
        made.products[i] = products(i);
    }
    if (sides_ == Sides::right) {
        return made;
    }
    made.left_probes = probe_rows(rows());
    made.left_products = left_sums_.empty() ? made.products : left_sums_;
    if (left_sums_.empty()) {
        return made;
    }
    ranks.reduce(Ranks::Reduction::sum,
                 std::span(made.left_products[0].data(), 8 * made.left_products.size()));
    if (!needs_second_pass()) {
        // (A C)ᴴ V is Âᴴ R⁻¹ V, so U is R⁻¹ V brought to V's size.
        double squares = 0;
        std::ranges::for_each(row_scales,
                              [&](double scale) { squares += std::pow(row_scales[0] / scale, 2); });
        const double unit = 1 / std::sqrt(squares / static_cast<double>(rows()));
        for (Index i = 0; i < rows(); ++i) {
            made.left_probes[i] = made.left_probes[i] * (row_scales[0] / row_scales[i] * unit);
            made.left_products[i] = made.left_products[i] * row_scales[0] * unit;
        }
    }
    return made;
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
    // a definite matrix it cannot pass the diagonal.
    const double magnification =
        is_definite() ? 1 : std::min(spread_of(row_scales), spread_of(column_scales));
    Tolerance tolerance = tolerance_for(locality_, matrix_.rows, magnification);
    if (kind_ != Kind::general && !is_definite()) {
        tolerance.leading_entry = std::min(tolerance.leading_entry, 2 * weakest_row());
    }
    return {row_scales, column_scales, tolerance};
}

double Scan::weakest_row() const {
    double least = INFINITY;
    for (Index i = 0; i < matrix_.rows; ++i) {
        least = std::min(least, sums_.largest_magnitude(i) * row_scales[i]);
    }
    return least;
}

ScaleHint Scan::evener_scales() const {
    ScaleHint hint{column_scales};
    for (Index i = 0; i < matrix_.rows; ++i) {
        hint.columns[i] *= scale_for(std::sqrt(std::min(sums_.largest_magnitude(i) * row_scales[i], 0.5)));
    }
    return hint;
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

// flip(V) A V has the symmetry of A. Its diagonal is left out of the size, since it grows with A's trace.
double Scan::relative_asymmetry(Op flip) const {
    const bool conjugates = flip == Op::adjoint || !complex_;
    const double unit = kind_ == Kind::general ? 1 / std::ranges::max(column_scales) : 1;
    ProbeGram gram(complex_);
    for (Index i = 0; i < matrix_.rows; ++i) {
        ProbeRow probes = probe_row(i);
        for (int part = 1; part < 8 && !conjugates; part += 2) {
            probes[part] = -probes[part];
        }
        gram.add(probes, sums_.products(i) * (column_scales[i] * unit));
    }
    const int count = gram.size();
    double difference = 0;
    double size = 0;
    for (int p = 0; p < count; ++p) {
        for (int q = 0; q < count; ++q) {
            difference += std::norm(gram(p, q) - (conjugates ? std::conj(gram(q, p)) : gram(q, p)));
            size += p == q ? 0 : std::norm(gram(p, q));
        }
    }
    return std::sqrt(difference / size);
}

} // namespace tileinv
