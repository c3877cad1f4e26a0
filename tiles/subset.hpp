#pragma once

#include "tiles/matrix.hpp"

#include <span>

namespace tileinv {

/// Refuses a set that is empty, names an index twice or does not fit `size` lines. `option` names it.
void require_fits(const IndexSet& set, Index size, const char* option);

/// Some rows of a square matrix and the same columns, in any order.
class SubsetMatrix : public Matrix {
public:
    /// If only one triangle of `inner` is `filled`, the same one of this has the whole matrix's values, whose
    /// other triangle is `conjugated` or not.
    SubsetMatrix(const Matrix& inner, std::span<const Index> chosen, std::optional<Triangle> filled,
                 bool conjugated);
    void read(Index row, Index column, Block into, int threads) const override;
    std::string gaps() const override { return inner_.gaps(); }

private:
    const Matrix& inner_;
    std::span<const Index> chosen_;
    std::optional<Triangle> crossed_; ///< the filled triangle, if the order takes entries across the diagonal
    bool conjugated_;
};

} // namespace tileinv
