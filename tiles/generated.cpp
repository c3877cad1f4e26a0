#include "tiles/generated.hpp"

#include "tiles/parallel.hpp"

#include <cmath>

namespace tileinv {

namespace {

/// Two random numbers belong to each position.
std::uint64_t counter_at(Index row, Index column, std::uint64_t seed) {
    return seed + 2 * ((column << 31) + row);
}

template <class T>
TILEINV_VECTORIZED void random_column(T* values, Span rows, Index column, bool symmetric,
                                      std::uint64_t seed) {
    for (Index row = rows.begin; row < rows.end; ++row) {
        const bool mirrored = symmetric && row < column;
        const std::uint64_t counter =
            mirrored ? counter_at(column, row, seed) : counter_at(row, column, seed);
        if constexpr (is_complex_v<T>) {
            const double imaginary = symmetric && row == column ? 0 : centred_uniform(counter + 1);
            values[row - rows.begin] =
                convert<T>(Complex(centred_uniform(counter), mirrored ? -imaginary : imaginary));
        } else {
            values[row - rows.begin] = static_cast<T>(centred_uniform(counter));
        }
    }
}

double matern(double distance) { return (1 + distance + distance * distance / 3) * std::exp(-distance); }

/// What one of n sectors buys from another, for each unit that it makes. It buys about half a unit in all.
double purchase(Index seller, Index buyer, Index n, std::uint64_t counter) {
    constexpr Index regions = 40;
    constexpr double trading_share = 0.3;
    constexpr double home_bias = 100;
    constexpr double mean_flow = 1.0 / 128;
    if (centred_uniform(counter) + 0.5 > trading_share) {
        return 0;
    }
    const double flow = std::exp(-16 * std::sqrt(centred_uniform(counter + 1) + 0.5));
    const double total = static_cast<double>(n) * trading_share * mean_flow * (1 + home_bias / regions);
    return 0.5 * flow * (seller * regions / n == buyer * regions / n ? home_bias : 1) / (total + home_bias);
}

double five_point(Index i, Index j, Index side) {
    const Index apart = std::abs(i - j);
    return apart == 0 ? 4.5 : apart == side || (apart == 1 && i / side == j / side) ? -1 : 0;
}

int dimensions_of(Kind kind) {
    switch (kind) {
    case Kind::covariance:
    case Kind::diffusion: return 2;
    case Kind::interpolation:
    case Kind::scattering: return 3;
    default: return 0;
    }
}

} // namespace

Structure structure_of(Kind kind) {
    const bool definite =
        kind == Kind::positive_definite || kind == Kind::covariance || kind == Kind::diffusion;
    return definite                      ? Structure::positive_definite
           : kind == Kind::interpolation ? Structure::symmetric
                                         : Structure::general;
}

Kind random_kind(Structure structure) {
    return structure == Structure::positive_definite ? Kind::positive_definite : Kind::uniform;
}

GeneratedMatrix::GeneratedMatrix(MatrixInfo info, Kind kind, std::uint64_t seed)
    : Matrix(std::move(info)), kind_(kind), seed_(mix(seed)), order_(std::max(rows, columns)) {
    quick = true;
    const int dimensions = dimensions_of(kind);
    if (dimensions == 0) {
        return;
    }
    while (std::pow(++side_, dimensions) < static_cast<double>(order_)) {
    }
    // Each point is jittered within its cell of a unit lattice, so that no two nearly coincide.
    points_.resize(order_);
    for (Index i = 0; i < order_; ++i) {
        for (Index axis = 0, cell = i; axis < dimensions; ++axis, cell /= side_) {
            points_[i].at(axis) =
                static_cast<double>(cell % side_) + 0.7 * centred_uniform(~seed_ + 3 * i + axis);
        }
    }
}

double GeneratedMatrix::distance(Index i, Index j) const {
    double square = 0;
    for (std::size_t axis = 0; axis < points_[i].size(); ++axis) {
        square += (points_[i][axis] - points_[j][axis]) * (points_[i][axis] - points_[j][axis]);
    }
    return std::sqrt(square);
}

template <class T>
void GeneratedMatrix::read_column(T* values, Span some_rows, Index column) const {
    const auto fill = [&](const auto& entry_in) {
        for (Index row = some_rows.begin; row < some_rows.end; ++row) {
            values[row - some_rows.begin] = convert<T>(entry_in(row));
        }
    };
    const auto add_to_diagonal = [&](double added) {
        if (some_rows.contains(column)) {
            T& value = values[column - some_rows.begin];
            value = convert<T>(convert<Complex>(value) + added);
        }
    };
    switch (kind_) {
    case Kind::uniform: random_column(values, some_rows, column, false, seed_); break;
    case Kind::positive_definite:
        random_column(values, some_rows, column, true, seed_);
        // This exceeds the spectral radius of the random part, which is √(n/3) for each real part.
        add_to_diagonal(0.7 * std::sqrt(static_cast<double>(rows * parts_of(type))) + 1);
        break;
    case Kind::covariance:
        fill([&, range = static_cast<double>(side_) / 24](Index i) {
            return matern(distance(i, column) / range);
        });
        add_to_diagonal(0.01);
        break;
    case Kind::economy:
        fill([&](Index i) { return 0 - purchase(i, column, order_, counter_at(i, column, seed_)); });
        add_to_diagonal(1);
        break;
    case Kind::interpolation:
        fill([&](Index i) {
            const double r = distance(i, column);
            return -std::sqrt(r * r + 0.25);
        });
        break;
    case Kind::scattering:
        fill([&, strength = 0.05 * (1 + centred_uniform(counter_at(0, column, seed_)))](Index i) {
            const double r = distance(i, column);
            return i == column ? 1 : std::polar(strength / r, r);
        });
        break;
    case Kind::diffusion: fill([&](Index i) { return five_point(i, column, side_); }); break;
    }
}

void GeneratedMatrix::read(Index row, Index column, Block into, int threads) const {
    parallel_spans(threads, into.columns, into.column_bytes(), [&](Span span) {
        for (Index j = span.begin; j < span.end; ++j) {
            dispatch(into.type, [&]<class T>(T) {
                read_column(into.column<T>(j), {row, row + into.rows}, column + j);
            });
        }
    });
}

} // namespace tileinv
