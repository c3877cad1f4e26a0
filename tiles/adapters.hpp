// Matrices that are computed from others as they are read.
#pragma once

#include "tiles/matrix.hpp"

#include <span>

namespace tileinv {

/// The same matrix in the other layout.
class TransposedMatrix : public Matrix {
public:
    explicit TransposedMatrix(Matrix& inner);
    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;
    void sync() override { inner_.sync(); }
    bool durable() const override { return inner_.durable(); }
    Card* card() const override { return inner_.card(); }
    std::string gaps() const override { return inner_.gaps(); }
    std::string recorded_shift() const override { return inner_.recorded_shift(); }

private:
    Matrix& inner_;
};

/// A matrix in a given layout, transposed only if it must be.
class InLayout {
public:
    InLayout(Matrix& matrix, Layout layout) : matrix_(&matrix) {
        if (matrix.layout != layout) {
            matrix_ = &transposed_.emplace(matrix);
        }
    }
    Matrix& operator*() const { return *matrix_; }
    Matrix* operator->() const { return matrix_; }

private:
    std::optional<TransposedMatrix> transposed_;
    Matrix* matrix_;
};

/// A stack whose members lie side by side, in a given layout. It moves whole members.
class StackInLayout : public Matrix {
public:
    StackInLayout(Matrix& inner, Index members, Layout layout);
    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;
    std::string gaps() const override { return inner_.gaps(); }

private:
    void transpose_members(Block from, Block to) const;

    Matrix& inner_;
};

/// The same stored values, taken to be in another layout.
class RelabelledMatrix : public Matrix {
public:
    RelabelledMatrix(Matrix& inner, Layout as) : Matrix(MatrixInfo(inner)), inner_(inner) { layout = as; }
    void read(Index row, Index column, Block into, int threads) const override {
        inner_.read(row, column, into, threads);
    }
    void write(Index row, Index column, Block from, int threads) override {
        inner_.write(row, column, from, threads);
    }

private:
    Matrix& inner_;
};

/// The complex conjugate of a matrix.
class ConjugatedMatrix : public Matrix {
public:
    explicit ConjugatedMatrix(Matrix& inner) : Matrix(MatrixInfo(inner)), inner_(inner) {}
    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;
    void sync() override { inner_.sync(); }
    bool durable() const override { return inner_.durable(); }
    Card* card() const override { return inner_.card(); }

private:
    Matrix& inner_;
};

/// Some columns of the identity.
class UnitColumns : public Matrix {
public:
    UnitColumns(Index n, Scalar type, std::span<const Index> ones)
        : Matrix({.rows = n, .columns = std::ssize(ones), .type = type, .quick = true}), ones_(ones) {}
    void read(Index row, Index column, Block into, int threads) const override;

private:
    std::span<const Index> ones_; ///< the row of each column's
};

/// Takes a result of which only the figures are wanted.
class DiscardedMatrix : public Matrix {
public:
    using Matrix::Matrix;
    void write(Index /*row*/, Index /*column*/, Block /*from*/, int /*threads*/) override {}
};

/// A Hermitian or symmetric matrix, from one stored triangle. It reads whole columns.
class MirroredMatrix : public Matrix {
public:
    MirroredMatrix(const Matrix& inner, Triangle filled, bool conjugated)
        : Matrix(MatrixInfo(inner)), inner_(inner), filled_(filled), conjugated_(conjugated) {}
    void read(Index row, Index column, Block into, int threads) const override;

private:
    const Matrix& inner_;
    Triangle filled_;
    bool conjugated_;
};

inline Complex shift_at(std::span<const Complex> shift, Index row) {
    return shift.empty() ? 0 : shift[shift.size() == 1 ? 0 : row];
}
/// Adds to the diagonal entries of the whole columns from `column` on.
void add_shift(Block block, Index column, std::span<const Complex> shift);

} // namespace tileinv
