#pragma once

#include "tiles/block.hpp"

#include <mutex>
#include <string>

namespace tileinv {

/// The longest side of a matrix. A square one of this size holds 800 TB.
constexpr Index largest_size = 10'000'000;
void require_size(Index size);

/// How a matrix is stored. Rows and columns are the stored ones, so a row-major matrix is its transpose here.
struct MatrixInfo {
    Index rows = 0;
    Index columns = 0;
    Scalar type = Scalar::float64;
    Layout layout = Layout::column_major;
    std::string label = "the matrix"; ///< for messages
    Index chunk_rows = 1;             ///< reading any part of a chunk costs all of it
    Index chunk_columns = 1;
    Index buffer_bytes = 0; ///< that each reading thread needs
    bool quick = false;     ///< reading it again costs no more than a copy
};

/// A source or sink of tiles. Blocks of any type are converted.
class Matrix : public MatrixInfo {
public:
    explicit Matrix(MatrixInfo info) : MatrixInfo(std::move(info)) {}
    Matrix(const Matrix&) = delete;
    Matrix& operator=(const Matrix&) = delete;
    virtual ~Matrix() = default;

    virtual void read(Index row, Index column, Block into, int threads) const;
    virtual void write(Index row, Index column, Block from, int threads);
    /// The GPU that holds its values, if one does. Only then does it take blocks that lie there.
    virtual Card* card() const { return nullptr; }
    /// The array that it simply is, if that has this type. Otherwise an empty block.
    virtual Block array_in(Scalar /*type*/) const { return {}; }
    Block host_array_in(Scalar wanted) const { return card() == nullptr ? array_in(wanted) : Block{}; }
    /// Makes what was written durable, and drops it from the page cache.
    virtual void sync() {}
    /// Whether what was written outlives the process.
    virtual bool durable() const { return false; }
    /// What may explain a singular matrix, as a sentence.
    virtual std::string gaps() const { return {}; }
    /// The shift that a result was computed with, in words, if it says.
    virtual std::string recorded_shift() const { return {}; }

    /// A stored position in the user's terms.
    std::string position(Index row, Index column) const;
};

class MemoryMatrix : public Matrix {
public:
    explicit MemoryMatrix(Block block, Layout layout = Layout::column_major);
    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;
    Card* card() const override { return block_.card; }
    Block array_in(Scalar wanted) const override { return wanted == type ? block_ : Block{}; }
    Block block() const { return block_; }

private:
    Block block_;
};

/// Rows that are separate allocations.
class RowsMatrix : public Matrix {
public:
    RowsMatrix(Scalar type, std::vector<void*> lines);
    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;

private:
    Block line(Index column, Span some_rows) const;
    std::vector<void*> lines_;
};

/// Matrices in memory, each `stride` entries after the one before. It moves whole members.
class BatchMatrix : public Matrix {
public:
    BatchMatrix(Block first, Layout layout, Index count, Index stride, const char* label);
    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;
    bool is_finite(int threads) const;

private:
    template <class Move>
    void for_each_run(Index column, Block block, const Move& move) const;

    Block first_;
    Index stride_;
};

/// The user's callbacks. They deal in whole columns.
class CallbackMatrix : public Matrix {
public:
    CallbackMatrix(Scalar type, Index n, SupplyColumns<void> supply, ReceiveColumn<void> receive);
    void read(Index row, Index column, Block into, int threads) const override;
    void write(Index row, Index column, Block from, int threads) override;

private:
    SupplyColumns<void> supply_;
    ReceiveColumn<void> receive_;
    std::mutex receiving_;
};

/// Calls `body` with the parts of a block at (row, column) of `matrix` that hold about `bytes` each and
/// share no chunk.
void for_each_piece(const MatrixInfo& matrix, Span rows, Span columns, Index bytes,
                    const std::function<void(Span rows, Span columns)>& body);

/// Copies a whole matrix through a buffer of about `bytes`, reading each chunk once.
void copy(const Matrix& from, Matrix& to, Index bytes, int threads,
          const std::function<void(double fraction)>& progress);

} // namespace tileinv
