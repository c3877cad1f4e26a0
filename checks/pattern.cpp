#include "checks/pattern.hpp"

#include "tiles/parallel.hpp"

#include <atomic>

namespace tileinv {

namespace {

/// Ample for sums that were rounded in another order.
double rounding_of(Scalar type) { return 1e3 * unit_roundoff(type); }

bool has_entries(Block columns, Index first, Triangle triangle, int threads) {
    const auto has = [&](Index j) {
        const Span own{first + j, first + j + 1};
        return largest_in(triangle == Triangle::upper ? columns.above(own) : columns.below(own), j) != 0;
    };
    std::atomic<bool> found = has(columns.columns / 2);
    parallel_spans(threads, found ? 0 : columns.columns, columns.column_bytes(), [&](Span some) {
        for (Index j = some.begin; j < some.end && !found; ++j) {
            if (has(j)) {
                found = true;
            }
        }
    });
    return found;
}

} // namespace

bool mirrors_beside_diagonal(Block square, double tolerance) {
    for (Index j = 1; j < square.columns; ++j) {
        const Complex above = entry(square, j - 1, j);
        const double difference = magnitude(above - std::conj(entry(square, j, j - 1)));
        if (difference > tolerance * magnitude(above) &&
            difference > rounding_of(square.type) * std::sqrt(magnitude(entry(square, j - 1, j - 1))) *
                             std::sqrt(magnitude(entry(square, j, j)))) {
            return false;
        }
    }
    return true;
}

bool may_be_definite(Block square) {
    for (Index j = 0; j < square.columns; ++j) {
        const Complex value = entry(square, j, j);
        if (!(std::abs(value.imag()) < rounding_of(square.type) * value.real())) {
            return false;
        }
    }
    return mirrors_beside_diagonal(square, 0);
}

void Pattern::add(Block columns, Index first, int threads) {
    constexpr double few_digits = 2e-3;
    if (first + columns.columns > columns.rows) {
        return;
    }
    if (unmirrored_ == 0 &&
        !mirrors_beside_diagonal(columns.rows_in({first, first + columns.columns}), few_digits)) {
        unmirrored_ = 1;
    }
    has_upper_ = has_upper_ != 0 || has_entries(columns, first, Triangle::upper, threads) ? 1 : 0;
    has_lower_ = has_lower_ != 0 || has_entries(columns, first, Triangle::lower, threads) ? 1 : 0;
}

void Pattern::combine(Ranks& ranks) {
    for (Index* flag : {&unmirrored_, &has_upper_, &has_lower_}) {
        *flag = ranks.reduced(Ranks::Reduction::max, *flag);
    }
}

std::optional<Triangle> Pattern::only_triangle() const {
    return has_upper_ == has_lower_ ? std::nullopt
                                    : std::optional(has_upper_ != 0 ? Triangle::upper : Triangle::lower);
}

} // namespace tileinv
