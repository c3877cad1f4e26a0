#include "checks/probes.hpp"

#include "tiles/card.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

namespace tileinv {

namespace {

/// Half a row of probes. A wider vector than the processor has would be kept in memory.
using Lanes = double __attribute__((vector_size(sizeof(ProbeRow) / 2)));

/// Several columns at once share each row of the probes, and hide each other's latency.
template <class T, int Count>
TILEINV_VECTORIZED void accumulate_adjoint(Block columns, const double* weights, const ProbeRow* probes,
                                           ProbeRow* sums) {
    constexpr int parts = is_complex_v<T> ? 2 : 1;
    Lanes low[Count * parts] = {};
    Lanes high[Count * parts] = {};
    const Real<T>* values = columns.column<Real<T>>(0);
    for (Index row = 0; row < columns.rows; ++row) {
        Lanes first;
        Lanes second;
        std::memcpy(&first, probes[row].data(), sizeof(first));
        std::memcpy(&second, &probes[row][4], sizeof(second));
#pragma GCC unroll 4
        for (int k = 0; k < Count * parts; ++k) {
            const double value =
                values[(row + k / parts * columns.stride) * parts + k % parts] * weights[k / parts];
            low[k] += value * first;
            high[k] += value * second;
        }
    }
    std::array<ProbeRow, Count * parts> found{};
#pragma GCC unroll 4
    for (int k = 0; k < Count * parts; ++k) {
        std::memcpy(found[k].data(), &low[k], sizeof(Lanes));
        std::memcpy(&found[k][4], &high[k], sizeof(Lanes));
    }
    for (int j = 0; j < Count; ++j) {
        for (int p = 0; p < 8; ++p) {
            const double of_imaginary = is_complex_v<T> ? found[parts * j + parts - 1][p ^ 1] : 0;
            sums[j][p] += found[parts * j][p] + (p % 2 == 0 ? of_imaginary : -of_imaginary);
        }
    }
}

} // namespace

ProbeRow probe_row(Index row) {
    constexpr std::uint64_t seed = 0x7113'1A7E'0000'0000;
    ProbeRow probes{};
    for (std::size_t p = 0; p < probes.size(); ++p) {
        probes[p] = std::sqrt(12.0) * centred_uniform(seed + 8 * row + p);
    }
    return probes;
}

ProbeRow operator*(ProbeRow row, double factor) {
    std::ranges::for_each(row, [&](double& value) { value *= factor; });
    return row;
}

double sum_of_squares(const ProbeRow& row) { return squared_distance(row, {}); }

double squared_distance(const ProbeRow& a, const ProbeRow& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                              [](double x, double y) { return (x - y) * (x - y); });
}

std::vector<ProbeRow> probe_rows(Index count) {
    std::vector<ProbeRow> rows(count);
    for (Index row = 0; row < count; ++row) {
        rows[row] = probe_row(row);
    }
    return rows;
}

void copy(std::span<const ProbeRow> rows, Block into) {
    for (Index i = 0; i < into.rows; ++i) {
        ProbeRow row = rows[i];
        copy(Block::packed(row.data(), 1, into.columns, scalar_with(is_complex(into.type), false)),
             into.rows_in({i, i + 1}));
    }
}

void add_adjoint_products(Block columns, const double* weights, const ProbeRow* probes, ProbeRow* sums) {
    if (columns.card != nullptr) {
        for (const ProbeRow& found : columns.card->sum_columns(columns, std::span(weights, columns.columns),
                                                               std::span(probes, columns.rows))) {
            std::ranges::transform(*sums, found, sums->begin(), std::plus());
            ++sums;
        }
        return;
    }
    dispatch(columns.type, [&]<class T>(T) {
        constexpr int most = is_complex_v<T> ? 2 : 4;
        for (Index j = 0; j < columns.columns;) {
            const Index count = columns.columns - j >= most ? most : 1;
            (count == most ? accumulate_adjoint<T, most>
                           : accumulate_adjoint<T, 1>)(columns.columns_in({j, j + count}), weights + j,
                                                       probes, sums + j);
            j += count;
        }
    });
}

void ProbeGram::add(const ProbeRow& left, const ProbeRow& right) {
    for (int p = 0; p < 8; ++p) {
        for (int q = 0; q < 8; ++q) {
            parts_[p][q] += left[p] * right[q];
        }
    }
}

Complex ProbeGram::operator()(int p, int q) const {
    return complex_ ? Complex(parts_[2 * p][2 * q] + parts_[2 * p + 1][2 * q + 1],
                              parts_[2 * p][2 * q + 1] - parts_[2 * p + 1][2 * q])
                    : Complex(parts_[p][q]);
}

// The diagonal is left out, since it grows with M's trace.
double ProbeGram::norm() const {
    double squares = 0;
    for (int p = 0; p < size(); ++p) {
        for (int q = 0; q < size(); ++q) {
            squares += p == q ? 0 : std::norm((*this)(p, q));
        }
    }
    return std::sqrt(squares / (size() * (size() - 1))) / (complex_ ? 2 : 1);
}

} // namespace tileinv
