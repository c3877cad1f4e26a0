#pragma once

#include "codelets/blas.hpp"

namespace tileinv {

struct ProductShape {
    Index rows;
    Index columns;
    Index depth;
};

/// A part of c = alpha op(a) op(b) + beta c. The part is all of c, or the lower triangle of a herk.
struct Product {
    double alpha;
    Op op_a;
    Block a;
    Op op_b;
    Block b;
    double beta;
    Block c;
    Part part = Part::all;

    ProductShape shape() const { return {c.rows, c.columns, op_a == Op::none ? a.columns : a.rows}; }
    /// Then its diagonal is real.
    bool is_hermitian() const { return part == Part::lower && (op_a == Op::adjoint || op_b == Op::adjoint); }
    double flops() const {
        return product_flops(c.rows, c.columns, shape().depth) / (part == Part::all ? 1 : 2);
    }

    Product some(Span rows, Span columns, Span depth) const {
        return {alpha,
                op_a,
                op_a == Op::none ? a(rows, depth) : a(depth, rows),
                op_b,
                op_b == Op::none ? b(depth, columns) : b(columns, depth),
                beta,
                c(rows, columns),
                part};
    }
};

} // namespace tileinv
