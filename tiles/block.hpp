#pragma once

#include "tiles/span.hpp"

#include <cstddef>

namespace tileinv {

constexpr Index cache_line = 64;

/// Rows between the columns of a GPU's own blocks. cuBLAS is 40% faster on aligned ones.
constexpr Index device_stride(Index height) { return round_up(height, 16); }

constexpr Triangle opposite(Triangle triangle) {
    return triangle == Triangle::upper ? Triangle::lower : Triangle::upper;
}

class Card;

/// A column-major view of host or device memory.
struct Block {
    std::byte* data = nullptr;
    Index rows = 0;
    Index columns = 0;
    Index stride = 0;
    Scalar type = Scalar::float64;
    /// Set if a matrix lies on a GPU. A task's slots there are for its Blas alone, and have none.
    Card* card = nullptr;

    static Block packed(void* data, Index rows, Index columns, Scalar type) {
        return {static_cast<std::byte*>(data), rows, columns, rows, type};
    }

    std::byte* at(Index row, Index column) const { return data + (row + column * stride) * size_of(type); }
    template <class T>
    T* column(Index index) const {
        return reinterpret_cast<T*>(at(0, index));
    }

    Block operator()(Span some_rows, Span some_columns) const {
        return {at(some_rows.begin, some_columns.begin),
                some_rows.size(),
                some_columns.size(),
                stride,
                type,
                card};
    }
    Block rows_in(Span span) const { return (*this)(span, {0, columns}); }
    Block columns_in(Span span) const { return (*this)({0, rows}, span); }
    Block above(Span span) const { return rows_in({0, span.begin}); }
    Block below(Span span) const { return rows_in({span.end, rows}); }

    /// As one row, from the first entry on.
    Block diagonal() const { return {data, 1, std::min(rows, columns), stride + 1, type, card}; }

    bool empty() const { return rows == 0 || columns == 0; }
    Index column_bytes() const { return rows * size_of(type); }
    Index bytes() const { return column_bytes() * columns; }
    /// From the first entry to the end of the last.
    Index extent_bytes() const { return empty() ? 0 : at(rows, columns - 1) - data; }
};

// These work wherever the blocks lie. On a card each call takes about 0.1 ms.

Complex entry(Block block, Index row, Index column);
void set_entry(Block block, Index row, Index column, Complex value);
/// The largest magnitude of a real or imaginary part in a column. NaN counts as the largest.
double largest_in(Block block, Index column);
/// Of each column, or of its part in a triangle with the diagonal that starts at row `first`.
std::vector<double> largest_in_columns(Block block, int threads, std::optional<Triangle> only = {},
                                       Index first = 0);
/// The square of a column's 2-norm.
double squares_in(Block block, Index column);
std::vector<double> squares_in_columns(Block block, int threads);
/// Copies, converting the type. A block may be copied onto itself.
void copy(Block from, Block to, int threads = 1);
struct Transposing {
    bool conjugated = false;
    bool averaged = false; ///< with the values that it would overwrite
};
/// Within one memory.
void transpose(Block from, Block to, Transposing how, int threads = 1);
inline void transpose(Block from, Block to, bool conjugated, int threads = 1) {
    transpose(from, to, Transposing{conjugated}, threads);
}
/// Overwrites the other triangle of a square block with the transpose of the `filled` one.
void mirror(Block square, Triangle filled, Transposing how, int threads = 1);
void transpose_in_place(Block square, int threads = 1);
void conjugate_in_place(Block block, int threads = 1);
void multiply_in_place(Block block, double factor, int threads = 1);
/// In host memory.
void fill_zero(Block block, int threads = 1);

} // namespace tileinv
