// How many moduli a product needs, from the sizes of its operands. docs/accuracy.md has the reasoning.
//
// Vectors are rounded to integers of some 2-norm N, so an entry of the product errs by about ‖row‖ ‖column‖ /
// N. A product's "demand" is the N that it needs, times the unit roundoff.
#pragma once

#include "codelets/product.hpp"

#include <optional>

namespace tileinv {

/// Sums of squares, or of magnitudes, over the lines of a product's operands.
struct LineSums {
    std::span<const double> rows;        ///< of the left operand
    std::span<const double> columns;     ///< of the right one
    std::span<const double> left_depth;  ///< of the left one's columns
    std::span<const double> right_depth; ///< of the right one's rows
};

/// The part of a product outside which every term is zero.
struct Support {
    Span rows;
    Span columns;
    Span depth;

    ProductShape shape() const { return {rows.size(), columns.size(), depth.size()}; }
    bool empty() const { return rows.empty() || columns.empty() || depth.empty(); }
};

/// Nothing if an operand holds NaN or Inf, or is so large that its scales could overflow.
std::optional<Support> support_of(const LineSums& squares);

/// Powers of two D for the left operand's columns, followed by D⁻¹ for the right one's rows, which bring each
/// such pair to the same norm. Both are 0 where either line is zero. Empty if that would gain little.
std::vector<double> balancing_weights(std::span<const double> left_squares,
                                      std::span<const double> right_squares);

/// For balanced operands, under a tolerance that is not entrywise.
double normwise_demand(const LineSums& squares, ProductShape shape, const Tolerance& tolerance);

/// An upper bound on ‖row‖ ‖column‖ / (|row|·|column|), which is finite only for evenly sized entries.
double entrywise_demand_bound(const LineSums& squares, const LineSums& magnitudes, Index depth);

/// The fewest that meet a demand, or 0 if none do.
int moduli_for(double demand, Scalar type);

} // namespace tileinv
