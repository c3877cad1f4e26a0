#pragma once

#include "io/staging.hpp"

namespace tileinv {

/// A matrix given by some of its entries, in any order. Entries at one place add up. They are kept in sorted
/// batches, so neither memory nor scratch grows with the zeros.
class SparseMatrix : public Matrix {
public:
    SparseMatrix(MatrixInfo info, const Options& options);

    /// In the user's terms.
    void add(Index row, Index column, Complex value);
    /// After the last entry.
    void flush();

    void read(Index row, Index column, Block into, int threads) const override;

private:
    struct Entry {
        std::int32_t row;
        std::int32_t column;
        Complex value;
    };

    /// The position of the batch's first entry in `column` or a later one.
    Index first_from(Span batch, Index column) const;

    Spool spool_;
    Index batch_size_;
    std::vector<Entry> pending_;
    std::vector<Span> batches_;
};

} // namespace tileinv
