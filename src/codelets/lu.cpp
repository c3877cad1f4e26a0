#include "codelets/lu.hpp"

#include "codelets/blocked.hpp"

namespace tileinv::lu {

namespace {

void factor_below(Blas& blas, Block tile, Span own, Pivots& pivots) {
    blocked::getrf(blas, tile.rows_in({own.begin, tile.rows}), pivots.rows_of(own), own.begin);
    const std::span<Complex> values = pivots.values_of(own);
    blas.read_diagonal(tile.rows_in(own), values);
    if (const auto zero = std::ranges::find(values, Complex{}); zero != values.end()) {
        throw PivotFailure(own.begin + (zero - values.begin()));
    }
}

void swap_rows(Blas& blas, Block tile, Span own, Pivots& pivots) {
    blas.swap_rows(tile.rows_in({own.begin, tile.rows}), pivots.rows_of(own), own.begin);
}

Work factor_work(Index rows, Span own) {
    return {.flops = product_flops(rows, own.size(), own.size()) / 2,
            .depth = own.size() / 4,
            .pivots = own.size()};
}

Work update_work(Index rows, Span own, Index width) {
    return {.flops = product_flops(rows, width, own.size()),
            .depth = own.size(),
            .entries = 8 * own.size() * width};
}

} // namespace

Codelet factor_for_inverse(Index n, Span own, Pivots& pivots) {
    return {"getrf+trsm+trtri", factor_work(n, own), [own, &pivots](Blas& blas, Block /*panel*/, Block tile) {
                factor_below(blas, tile, own, pivots);
                const Block diagonal = tile.rows_in(own);
                blocked::trsm(blas, Side::right, {diagonal, Part::upper}, tile.above(own));
                blocked::trtri(blas, -1, {diagonal, Part::upper});
                for (const Span leaf : split({0, own.size()}, leaf_width)) {
                    blocked::trtri(blas, 1, {diagonal(leaf, leaf), Part::strictly_lower});
                }
            }};
}

Codelet apply_panel(Index n, Span own, Index width, Pivots& pivots) {
    return {"gemm", update_work(n, own, width),
            [own, &pivots](Blas& blas, Block panel, Block tile) {
                const Block pivot_rows = tile.rows_in(own);
                swap_rows(blas, tile, own, pivots);
                blocked::substitute(blas, Side::left, {panel.rows_in(own), Part::strictly_lower}, pivot_rows);
                blocked::add_product(blas, -1, panel.above(own), pivot_rows, tile.above(own));
                blocked::add_product(blas, -1, panel.below(own), pivot_rows, tile.below(own));
                blocked::trmm(blas, -1, Side::left, {panel.rows_in(own), Part::upper}, pivot_rows);
            },
            Span{0, n}};
}

Codelet times_inverse_of_lower(Index n, Span own) {
    const Work work{.flops = product_flops(n, own.size(), own.size()) / 2, .depth = own.size() / 4};
    return {"trsm", work, [own](Blas& blas, Block /*panel*/, Block tile) {
                // As in getri, each strip of L1 moves out of the way just before it is needed.
                const std::vector<Span> strips = split({0, own.size()}, leaf_width);
                for (auto strip = strips.rbegin(); strip != strips.rend(); ++strip) {
                    const Span leaf{0, strip->size()};
                    const Block stored = tile({own.begin + strip->begin, own.end}, *strip);
                    const Block lower = blas.workspace(stored.rows, stored.columns, tile.type);
                    blas.copy(Part::strictly_lower, stored, lower);
                    blas.fill(Part::strictly_lower, stored, 0);
                    blocked::add_product(blas, 1, tile.columns_in({strip->end, own.size()}),
                                         lower.below(leaf), tile.columns_in(*strip));
                    blas.trmm(-1, Side::right, {lower.rows_in(leaf), Part::strictly_lower},
                              tile.columns_in(*strip));
                }
            }};
}

Codelet factor(Index n, Span own, Pivots& pivots) {
    return {
        "getrf", factor_work(n - own.begin, own),
        [own, &pivots](Blas& blas, Block /*panel*/, Block tile) { factor_below(blas, tile, own, pivots); }};
}

Codelet eliminate(Index n, Span own, Index width, Pivots& pivots) {
    return {
        "gemm", update_work(n - own.begin - own.size() / 2, own, width),
        [own, &pivots](Blas& blas, Block panel, Block tile) {
            swap_rows(blas, tile, own, pivots);
            blocked::trsm(blas, Side::left, {panel.rows_in(own), Part::strictly_lower}, tile.rows_in(own));
            blocked::add_product(blas, -1, panel.below(own), tile.rows_in(own), tile.below(own));
        },
        Span{own.begin, n}};
}

Codelet back_substitute(Span own, Index width) {
    return {"trsm+gemm", update_work(own.end - own.size() / 2, own, width),
            [own](Blas& blas, Block panel, Block tile) {
                blocked::trsm(blas, Side::left, {panel.rows_in(own), Part::upper}, tile.rows_in(own));
                blocked::add_product(blas, -1, panel.above(own), tile.rows_in(own), tile.above(own));
            },
            Span{0, own.end}};
}

} // namespace tileinv::lu
