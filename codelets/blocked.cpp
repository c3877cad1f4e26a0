#include "codelets/blocked.hpp"

#include <bit>

namespace tileinv::blocked {

namespace {

struct Halves {
    Span first;
    Span second;
    Halves(Index size, Index unit) : first{0, round_up(size / 2, unit)}, second{first.end, size} {}
};

Triangular diagonal_block(Triangular t, Span span) { return {t.block(span, span), t.part, t.op}; }

/// The halves of a triangular product or solve, in which `source`'s part of b feeds `target`'s.
struct Flow {
    Side side;
    Triangular t;
    Block b;
    Span source;
    Span target;
    Block coupling;

    Flow(Side side, Triangular t, Block b, Index unit) : side(side), t(t), b(b) {
        const auto [first, second] = Halves(t.block.rows, unit);
        const bool acts_as_upper = (t.part == Part::upper) == (t.op == Op::none);
        const bool forward = acts_as_upper == (side == Side::right);
        source = forward ? first : second;
        target = forward ? second : first;
        coupling = t.part == Part::upper ? t.block(first, second) : t.block(second, first);
    }

    Block part(Span span) const { return side == Side::left ? b.rows_in(span) : b.columns_in(span); }

    Product feeding(double alpha) const {
        return side == Side::left ? Product{alpha, t.op, coupling, Op::none, part(source), 1, part(target)}
                                  : Product{alpha, Op::none, part(source), t.op, coupling, 1, part(target)};
    }
};

auto multiplying_on(Blas& blas) {
    return [&blas](const Product& it) { add_product(blas, it.alpha, it.op_a, it.a, it.op_b, it.b, it.c); };
}

} // namespace

void solve(double sign, Side side, Triangular t, Block b, const SolveSteps& steps) {
    if (b.empty()) {
        return;
    }
    if (t.block.rows <= steps.widest) {
        steps.leaf(t, b);
        return;
    }
    const Flow flow(side, t, b, steps.widest);
    solve(sign, side, diagonal_block(t, flow.source), flow.part(flow.source), steps);
    steps.multiply(flow.feeding(-sign));
    solve(sign, side, diagonal_block(t, flow.target), flow.part(flow.target), steps);
}

void add_product(Blas& blas, double alpha, Op op_a, Block a, Op op_b, Block b, Block c) {
    if (!c.empty() && !a.empty()) {
        blas.gemm(alpha, op_a, a, op_b, b, 1, c);
    }
}

void herk(Blas& blas, double alpha, Op op_a, Block a, Op op_b, Block c) {
    if (!a.empty()) {
        blas.herk(alpha, op_a, a, op_b, 1, c);
    }
}

void trsm(Blas& blas, Side side, Triangular t, Block b) {
    const auto leaf = [&](Triangular narrow, Block part) { blas.trsm(side, narrow, part); };
    solve(1, side, t, b, {blas.widest_triangle(), leaf, multiplying_on(blas)});
}

void substitute(Blas& blas, double sign, Side side, Triangular t, Block b) {
    const auto leaf = [&](Triangular inverse, Block part) { trmm(blas, sign, side, inverse, part); };
    solve(sign, side, t, b, {leaf_width, leaf, multiplying_on(blas)});
}

void trmm(Blas& blas, double alpha, Side side, Triangular t, Block b) {
    if (t.block.rows <= blas.widest_triangle()) {
        blas.trmm(alpha, side, t, b);
        return;
    }
    const Flow flow(side, t, b, blas.widest_triangle());
    trmm(blas, alpha, side, diagonal_block(t, flow.target), flow.part(flow.target));
    multiplying_on(blas)(flow.feeding(alpha));
    trmm(blas, alpha, side, diagonal_block(t, flow.source), flow.part(flow.source));
}

void trtri(Blas& blas, double sign, Triangular t) {
    const Index n = t.block.rows;
    if (n <= blas.dense_triangle_width()) {
        const Block inverse = blas.workspace(n, n, t.block.type);
        blas.fill(Part::all, inverse, sign);
        blas.trsm(Side::right, t, inverse);
        blas.copy(t.part, inverse, t.block);
        return;
    }
    // X_st = -X_ss T_st T_tt⁻¹
    const Flow flow(Side::right, t, t.block, blas.dense_triangle_width());
    trtri(blas, sign, diagonal_block(t, flow.source));
    trmm(blas, -1, Side::left, diagonal_block(t, flow.source), flow.coupling);
    trsm(blas, Side::right, diagonal_block(t, flow.target), flow.coupling);
    trtri(blas, sign, diagonal_block(t, flow.target));
}

void lauum(Blas& blas, Block l) {
    if (l.rows <= blas.dense_triangle_width()) {
        const Block dense = blas.workspace(l.rows, l.rows, l.type);
        blas.fill(Part::upper, dense, 0);
        blas.copy(Part::lower, l, dense);
        blas.herk(1, Op::adjoint, dense, Op::none, 0, l);
        return;
    }
    const auto [first, second] = Halves(l.rows, blas.dense_triangle_width());
    lauum(blas, l(first, first));
    herk(blas, 1, Op::adjoint, l(second, first), Op::none, l(first, first));
    trmm(blas, 1, Side::left, {l(second, second), Part::lower, Op::adjoint}, l(second, first));
    lauum(blas, l(second, second));
}

void getrf(Blas& blas, Block a, std::span<Index> pivots, Index offset) {
    // Before CUDA 13.4 update 1, cuSOLVER can be wrong once a column's offset passes 2³¹ entries.
    const auto addressable = static_cast<Index>(std::bit_floor<std::uint64_t>(INT32_MAX / a.stride | 1));
    const Index widest = std::min(blas.widest_triangle(), addressable);
    if (a.columns <= widest) {
        blas.getrf(a, pivots);
        std::ranges::for_each(pivots, [&](Index& pivot) { pivot += offset; });
        return;
    }
    const auto [first, second] = Halves(a.columns, widest);
    const Block left = a.columns_in(first);
    const Block right = a.columns_in(second);
    getrf(blas, left, pivots.first(first.end), offset);
    blas.swap_rows(right, pivots.first(first.end), offset);
    trsm(blas, Side::left, {left.rows_in(first), Part::strictly_lower}, right.rows_in(first));
    add_product(blas, -1, left.below(first), right.rows_in(first), right.below(first));
    getrf(blas, right.below(first), pivots.subspan(first.end), offset + first.end);
    blas.swap_rows(left.below(first), pivots.subspan(first.end), offset + first.end);
}

Index potrf(Blas& blas, Block a) {
    if (a.rows <= leaf_width) {
        const Block factor = blas.workspace(a.rows, a.rows, a.type);
        blas.copy(Part::all, a, factor);
        const Index positive = blas.potrf(factor);
        blas.copy(Part::lower, factor, a);
        return positive;
    }
    const auto [first, second] = Halves(a.rows, leaf_width);
    if (const Index positive = potrf(blas, a(first, first)); positive < first.end) {
        return positive;
    }
    trsm(blas, Side::right, {a(first, first), Part::lower, Op::adjoint}, a(second, first));
    herk(blas, -1, Op::none, a(second, first), Op::adjoint, a(second, second));
    return first.end + potrf(blas, a(second, second));
}

void swap_rows(Blas& blas, Block a, std::span<const Index> swaps, Index offset, Index longest) {
    for (const Span some : split({0, std::ssize(swaps)}, longest)) {
        blas.swap_rows(a.below({0, some.begin}), swaps.subspan(some.begin, some.size()), offset + some.begin);
    }
}

} // namespace tileinv::blocked
