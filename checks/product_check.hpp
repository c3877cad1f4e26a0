#pragma once

#include "checks/row_sums.hpp"
#include "runtime/originals.hpp"
#include "runtime/result_check.hpp"

namespace tileinv {

/// Freivalds' check: C V against A (B V), in each row relative to that row's sum in |A| |B|.
class ProductCheck final : public ResultCheck {
public:
    /// Scans A and B, which are operands 0 and 2.
    ProductCheck(Job& job, Originals& originals, const Matrix& a, const Matrix& b, Scalar type);

    void start() override { found_ = RowSums(rows_); }
    void add(const Tile& tile, const ResultColumns& columns) override;
    /// Puts the figures in the report, and throws a SingularError or adds a warning by them.
    void judge();

private:
    Job& job_;
    Scalar type_;
    Index rows_;
    Index terms_; ///< of the longest sum behind a figure
    RowSums expected_{0};
    RowSums found_{0};
};

} // namespace tileinv
