#include "codelets/substitution.hpp"

#include "codelets/blocked.hpp"

namespace tileinv {

Codelet substitute(TriangularFactor factor, Index n, Span own, Index width) {
    const Span rest = factor.part == Part::upper ? Span{0, own.begin} : Span{own.end, n};
    const double triangular = product_flops(own.size(), own.size(), width) / 2;
    return {
        "trsm+gemm",
        {.flops = triangular + product_flops(rest.size(), own.size(), width), .triangular = triangular},
        [=](Blas& blas, Block panel, Block tile) {
            if (factor.op != Op::none) {
                blocked::add_product(blas, -1, factor.op, panel.rows_in(rest), Op::none, tile.rows_in(rest),
                                     tile.rows_in(own));
            }
            blocked::trsm(blas, Side::left, {panel.rows_in(own), factor.part, factor.op}, tile.rows_in(own));
            if (factor.op == Op::none) {
                blocked::add_product(blas, -1, panel.rows_in(rest), tile.rows_in(own), tile.rows_in(rest));
            }
        },
        Span{std::min(own.begin, rest.begin), std::max(own.end, rest.end)}};
}

} // namespace tileinv
