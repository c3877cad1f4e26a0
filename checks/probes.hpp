// The seeded random vectors that every check multiplies by. They are part of the format of kept factors.
#pragma once

#include "tiles/block.hpp"

#include <array>
#include <span>

namespace tileinv {

/// One row of a matrix with eight real columns, or four complex ones.
using ProbeRow = std::array<double, 8>;

/// A row of the seeded random probes V. Their parts have variance 1, so the sum of squares of M V over 8
/// estimates that of M.
ProbeRow probe_row(Index row);
ProbeRow operator*(ProbeRow row, double factor);
double sum_of_squares(const ProbeRow& row);
double squared_distance(const ProbeRow& a, const ProbeRow& b);

/// The first `count` rows of V.
std::vector<ProbeRow> probe_rows(Index count);
/// How many columns of this type a row stands for.
constexpr Index probe_columns(Scalar type) { return 8 / parts_of(type); }
/// A matrix of that many columns, from its rows.
void copy(std::span<const ProbeRow> rows, Block into);

/// Adds (weights[j] times column j)ᴴ P to sums[j], on the calling thread. P has a row of `probes` for each
/// row.
void add_adjoint_products(Block columns, const double* weights, const ProbeRow* probes, ProbeRow* sums);

/// Pᴴ Q, from the rows of P and Q. For P = V and Q = M V, its entries off the diagonal are about ‖M‖ in size.
class ProbeGram {
public:
    explicit ProbeGram(bool complex) : complex_(complex) {}

    void add(const ProbeRow& left, const ProbeRow& right);
    int size() const { return complex_ ? 4 : 8; }
    Complex operator()(int p, int q) const;
    /// That estimate of the Frobenius norm.
    double norm() const;

private:
    bool complex_;
    std::array<ProbeRow, 8> parts_{}; ///< with the probes taken as eight real columns
};

} // namespace tileinv
