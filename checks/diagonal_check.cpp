#include "checks/diagonal_check.hpp"

#include <numeric>

namespace tileinv {

void DiagonalCheck::add(Block columns, Index first, int threads) {
    const Block lower = columns.rows_in({first, columns.rows});
    RowSums::add_to_each({{of_probes_,
                           [&](Index j) {
                               return RowSums::Column{1, probe_row(first + j)};
                           }},
                          {of_products_,
                           [&](Index j) {
                               return RowSums::Column{1, a_.products[first + j]};
                           }}},
                         lower, lower.type, threads, first);
    std::ranges::copy(squares_in_columns(lower, threads), scaled_.begin() + first);
}

Measurement DiagonalCheck::finish(Ranks& ranks, Scalar type) {
    of_probes_.combine(ranks);
    of_products_.combine(ranks);
    ranks.reduce(Ranks::Reduction::sum, scaled_);
    ProbeGram residual(is_complex(type));
    ProbeGram inverse(is_complex(type));
    double largest_entry = 0;
    for (Index i = 0; i < a_.rows(); ++i) {
        residual.add(of_probes_.products(i), of_products_.products(i));
        residual.add(probe_row(i), probe_row(i) * -1);
        inverse.add(of_probes_.products(i), of_probes_.products(i));
        largest_entry = std::max(largest_entry, entry(i));
    }
    // The longest row of X̂: exact if X̂ is diagonal, or if one direction dominates it.
    const double largest = std::ranges::max(scaled_);
    const double inverse_norm =
        std::max(largest, inverse.norm() * std::sqrt(largest / std::reduce(scaled_.begin(), scaled_.end())));
    const double found = std::isfinite(largest_entry) ? residual.norm() : INFINITY;
    return {{.residual = found,
             .error = std::max(found, unit_roundoff(type)),
             .condition = inverse_norm * a_.norm,
             .inverse_norm = inverse_norm}};
}

} // namespace tileinv
