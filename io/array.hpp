// What the readers of formats other than HDF5 have in common.
#pragma once

#include "io/input.hpp"

namespace tileinv {

/// The values that a reader found, with what its format says about them.
struct Array {
    std::unique_ptr<Matrix> values;
    int axes = 2;
    Index members = 1;
    bool booleans = false;
    std::string path = {};                ///< as Variable's
    std::vector<Variable> variables = {}; ///< all in the file, if its format has names
    Labels row_labels = {};
    Labels column_labels = {};
};

/// How an array is stored whose last axis varies fastest. A column-major one has its last two axes exchanged.
MatrixInfo stored_as(const std::string& label, const std::vector<Index>& shape, Scalar type, Layout layout);
Array array_of(std::unique_ptr<Matrix> values, const std::vector<Index>& shape);

/// Values that lie one after another, and that a function decodes.
class SequenceMatrix : public Matrix {
public:
    /// Fills one column of the matrix's type with the values from position `first` on. Threads call it at
    /// once.
    using Decoder = std::function<void(Index first, Block into)>;

    SequenceMatrix(MatrixInfo info, Decoder decode);
    void read(Index row, Index column, Block into, int threads) const override;

private:
    Decoder decode_;
};

/// A Hermitian matrix, from a vector that holds its `stored` triangle column by column.
class PackedMatrix : public Matrix {
public:
    PackedMatrix(std::unique_ptr<Matrix> vector, Triangle stored, Layout layout);
    /// From a vector that holds the user's `triangle` row by row.
    static std::unique_ptr<Matrix> by_rows(std::unique_ptr<Matrix> vector, Triangle triangle);

    void read(Index row, Index column, Block into, int threads) const override;

private:
    Span stored_rows(Index column) const;
    Index position_of(Index row, Index column) const;
    void read_stored(Index row, Index column, Block into) const;

    std::unique_ptr<Matrix> vector_;
    Triangle stored_;
};

} // namespace tileinv
