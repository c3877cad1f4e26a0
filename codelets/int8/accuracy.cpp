#include "codelets/int8/accuracy.hpp"

#include "codelets/int8/moduli.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

namespace tileinv {

namespace {

constexpr double largest_square = 1e200;
/// Balancing reads both operands again, so it must shrink the error by this much.
constexpr double least_gain = 1.25;
constexpr double largest_weight_exponent = 150;

/// With this, balanced operands err as much in the Frobenius norm as they do in floating point.
constexpr double full_demand = 2;
/// However small an update is, it keeps all but a few of its own bits.
constexpr double least_demand = 0x1p-7;

double sum_of(std::span<const double> values) { return std::reduce(values.begin(), values.end()); }

/// From the first index that is `wanted` to the last. It starts on a multiple of 16, as fast kernels need.
template <class Wanted>
Span extent(Index size, const Wanted& wanted) {
    Span span{0, size};
    while (!span.empty() && !wanted(span.end - 1)) {
        --span.end;
    }
    while (!span.empty() && !wanted(span.begin)) {
        ++span.begin;
    }
    return {span.begin / 16 * 16, span.end};
}

Span nonzero_extent(std::span<const double> values) {
    return extent(std::ssize(values), [&](Index i) { return values[i] != 0; });
}

/// The widest angle between a nonzero vector's magnitudes and (1, ..., 1).
double widest_angle(std::span<const double> squares, std::span<const double> magnitudes, Index depth) {
    double cosine = 1;
    for (std::size_t i = 0; i < squares.size(); ++i) {
        if (squares[i] != 0) {
            cosine = std::min(cosine, magnitudes[i] / std::sqrt(squares[i] * static_cast<double>(depth)));
        }
    }
    return std::acos(cosine);
}

} // namespace

std::optional<Support> support_of(const LineSums& squares) {
    if (!(sum_of(squares.left_depth) < largest_square && sum_of(squares.right_depth) < largest_square)) {
        return std::nullopt;
    }
    return Support{nonzero_extent(squares.rows), nonzero_extent(squares.columns),
                   extent(std::ssize(squares.left_depth), [&](Index l) {
                       return squares.left_depth[l] != 0 && squares.right_depth[l] != 0;
                   })};
}

std::vector<double> balancing_weights(std::span<const double> left_squares,
                                      std::span<const double> right_squares) {
    const std::size_t depth = left_squares.size();
    std::vector<double> weights(2 * depth);
    // A common factor changes nothing, so the weights are centred on 1.
    const auto exponent_gap = [](double left, double right) { return std::logb(right) - std::logb(left); };
    const double centre = exponent_gap(sum_of(left_squares), sum_of(right_squares));
    double left = 0;
    double right = 0;
    for (std::size_t l = 0; l < depth; ++l) {
        if (left_squares[l] != 0 && right_squares[l] != 0) {
            const double exponent =
                std::floor((exponent_gap(left_squares[l], right_squares[l]) - centre + 2) / 4);
            const double weight =
                std::exp2(std::clamp(exponent, -largest_weight_exponent, largest_weight_exponent));
            weights[l] = weight;
            weights[depth + l] = 1 / weight;
            left += left_squares[l] * weight * weight;
            right += right_squares[l] / weight / weight;
        }
    }
    const double gain = std::sqrt(sum_of(left_squares) / left) * std::sqrt(sum_of(right_squares) / right);
    return gain > least_gain ? weights : std::vector<double>{};
}

double normwise_demand(const LineSums& squares, ProductShape shape, const Tolerance& tolerance) {
    if (tolerance.leading_entry == 0) {
        return full_demand;
    }
    // All of a job's products together may disturb each column by one rounding of its leading entry. Each has
    // a share of that, by its flops, and none may spend its share on a few entries.
    const double share = std::sqrt(product_flops(shape.rows, shape.columns, shape.depth) / 2) /
                         static_cast<double>(tolerance.order);
    const double overall = 0.6 * std::sqrt(sum_of(squares.rows)) * std::sqrt(sum_of(squares.columns)) / share;
    const double worst_entry =
        0.4 * std::sqrt(std::ranges::max(squares.rows)) * std::sqrt(std::ranges::max(squares.columns));
    return std::clamp(std::max(overall, worst_entry) / tolerance.leading_entry, least_demand, full_demand);
}

double entrywise_demand_bound(const LineSums& squares, const LineSums& magnitudes, Index depth) {
    const double angle = widest_angle(squares.rows, magnitudes.rows, depth) +
                         widest_angle(squares.columns, magnitudes.columns, depth);
    return angle < std::numbers::pi / 2 ? 1 / std::cos(angle) : INFINITY;
}

int moduli_for(double demand, Scalar type) {
    for (int count = 1; count <= std::min(most_moduli(type), usual_moduli(type) + 3); ++count) {
        if (Moduli::first(count, type).norm * unit_roundoff(type) >= std::max(demand, least_demand)) {
            return count;
        }
    }
    return 0;
}

} // namespace tileinv
