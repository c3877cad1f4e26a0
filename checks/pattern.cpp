#include "checks/pattern.hpp"

#include "tiles/buffer.hpp"

namespace tileinv {

namespace {

/// Ample for sums that were rounded in another order.
double rounding_of(Scalar type) { return 1e3 * unit_roundoff(type); }

bool has_entries(Block columns, Index first, Triangle triangle, int threads) {
    const auto any_in = [&](Span some) {
        const Index beside_diagonal = first + some.begin + (triangle == Triangle::upper ? -1 : 1);
        return std::ranges::any_of(
            largest_in_columns(columns.columns_in(some), threads, triangle, beside_diagonal),
            [](double largest) { return largest != 0; });
    };
    return any_in({columns.columns / 2, columns.columns / 2 + 1}) || any_in({0, columns.columns});
}

/// A square block's three middle diagonals, each as a row in host memory.
struct Band {
    explicit Band(Block square)
        : main(square.diagonal()), above(square.columns_in({1, square.columns}).diagonal()),
          below(square.below({0, 1}).diagonal()) {
        if (square.card == nullptr) {
            return;
        }
        copies_ = Buffer(square.columns, 3, square.type);
        for (Index index = 0; Block * row : {&main, &above, &below}) {
            const Block copied = Block::packed(copies_.block().at(0, index++), 1, row->columns, row->type);
            copy(std::exchange(*row, copied), copied);
        }
    }

    /// To within `tolerance` of the entries' own size, or to the rounding of the diagonal's.
    bool mirrors(double tolerance, bool conjugated = true) const {
        for (Index j = 0; j < above.columns; ++j) {
            const Complex upper = entry(above, 0, j);
            const double difference =
                magnitude(upper - (conjugated ? std::conj(entry(below, 0, j)) : entry(below, 0, j)));
            if (difference > tolerance * magnitude(upper) &&
                difference > rounding_of(main.type) * std::sqrt(magnitude(entry(main, 0, j))) *
                                 std::sqrt(magnitude(entry(main, 0, j + 1)))) {
                return false;
            }
        }
        return true;
    }

    Block main;
    Block above;
    Block below;

private:
    Buffer copies_;
};

} // namespace

Symmetries Symmetries::of(Block square) {
    const Band band(square);
    const double rounding = rounding_of(square.type);
    bool is_positive = true;
    for (Index j = 0; j < square.columns && is_positive; ++j) {
        const Complex value = entry(band.main, 0, j);
        is_positive = std::abs(value.imag()) < rounding * value.real();
    }
    const bool definite = is_positive && band.mirrors(0);
    return {definite,
            definite || band.mirrors(rounding) || (is_complex(square.type) && band.mirrors(rounding, false))};
}

void Pattern::add(Block columns, Index first, int threads) {
    constexpr double few_digits = 2e-3;
    if (first + columns.columns > columns.rows) {
        return;
    }
    if (unmirrored_ == 0 && !Band(columns.rows_in({first, first + columns.columns})).mirrors(few_digits)) {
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
