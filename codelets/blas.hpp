// The small BLAS that every task is written against, once for the CPU and the GPU.
#pragma once

#include "tiles/block.hpp"

#include <functional>
#include <span>
#include <tuple>

namespace tileinv {

enum class Op { none, adjoint, transpose };
enum class Side { left, right };
enum class Part { all, upper, lower, strictly_lower };

/// A triangular matrix inside a square block. A strictly lower one has ones on its diagonal.
struct Triangular {
    Block block;
    Part part;
    Op op = Op::none;
};

/// The width of the blocks of L that a panel holds inverted, and the most that a library is handed of any
/// triangle. Wider inverses cost accuracy. It is part of the scratch format.
constexpr Index leaf_width = 1024;

/// The entries of Blas::workspace that tasks on tiles of this width need.
constexpr Index workspace_entries(Index width) { return round_up(width, 16) * std::min(width, leaf_width); }

/// The rows of a column that lie in `part`.
constexpr Span rows_of(Part part, Index rows, Index column) {
    switch (part) {
    case Part::all: return {0, rows};
    case Part::upper: return {0, std::min(column + 1, rows)};
    case Part::lower: return {std::min(column, rows), rows};
    default: return {std::min(column + 1, rows), rows};
    }
}

constexpr double product_flops(Index rows, Index columns, Index depth) {
    return 2 * static_cast<double>(rows) * static_cast<double>(columns) * static_cast<double>(depth);
}

/// How closely an INT8 product must follow a floating-point one.
struct Tolerance {
    /// In each entry, however small that is. Otherwise in norm.
    bool entrywise = true;
    /// If not 0, the product updates a matrix of this `order`, whose columns each have an entry this large.
    double leading_entry = 0;
    Index order = 0;
};

/// A row that is made of two. If they are the same, it is a copy.
struct Mix {
    int first;
    int second;
    Complex first_weight;
    Complex second_weight;
};
constexpr Index most_mixed_lines = 1024;

/// The one of four routines that takes T.
template <class T, class... Routines>
auto routine(Routines... routines) {
    return std::get<static_cast<std::size_t>(scalar_of<T>())>(std::tuple(routines...));
}

class Blas {
public:
    Blas() = default;
    Blas(const Blas&) = delete;
    Blas& operator=(const Blas&) = delete;
    virtual ~Blas() = default;

    /// c = alpha op(a) op(b) + beta c
    virtual void gemm(double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c) = 0;
    /// The lower triangle of c = alpha op_a(a) op_b(a) + beta c, where just one of the two ops is none
    virtual void herk(double alpha, Op op_a, Block a, Op op_b, double beta, Block c) = 0;
    /// b = t⁻¹ b, or b t⁻¹
    virtual void trsm(Side side, Triangular t, Block b) = 0;
    /// b = alpha t b, or alpha b t
    virtual void trmm(double alpha, Side side, Triangular t, Block b) = 0;
    /// LU with partial pivoting. Pivots count from 0.
    virtual void getrf(Block a, std::span<Index> pivots) = 0;
    /// Lower Cholesky; may overwrite the upper triangle. Returns how many pivots were positive.
    virtual Index potrf(Block a) = 0;
    /// Swaps row i with row pivots[i] - offset, for each i in turn.
    virtual void swap_rows(Block a, std::span<const Index> pivots, Index offset) = 0;
    /// a = M a, or a Mᴴ, for the matrix M that has these rows.
    virtual void mix(Side side, Block a, std::span<const Mix> rows) = 0;
    /// Overwrites the upper triangle with `flip` of the lower.
    virtual void mirror(Block square, Op flip) = 0;
    /// Whether a real or imaginary part is larger in magnitude than its column's limit, or is NaN.
    virtual bool exceeds(Block a, std::span<const double> limits) = 0;
    /// Lets the calling thread change the lower triangle of a square of up to 64 rows.
    virtual void change_on_host(Block square, const std::function<void(Block)>& change) = 0;

    virtual void copy(Part part, Block from, Block to) = 0;
    /// Sets a part to that of `diagonal` times the identity.
    virtual void fill(Part part, Block a, double diagonal) = 0;
    /// Multiplies each entry of a part by its column's scale, then by its row's.
    virtual void scale(Part part, Block a, std::span<const double> rows, std::span<const double> columns) = 0;
    virtual void read_diagonal(Block a, std::span<Complex> values) = 0;

    /// Valid until the next call of this function.
    virtual Block workspace(Index rows, Index columns, Scalar type) = 0;
    /// Up to this size, treating a triangle as a full square beats splitting it.
    virtual Index dense_triangle_width() const = 0;
    /// Wider triangles are split, so that gemm does their work. It divides leaf_width.
    virtual Index widest_triangle() const { return leaf_width; }
    /// For the products that follow. Floating point meets any.
    virtual void tolerate(const Tolerance& /*tolerance*/) {}
};

} // namespace tileinv
