#include "codelets/lu.hpp"

#include "codelets/blocked.hpp"
#include "codelets/substitution.hpp"

namespace tileinv::lu {

namespace {

void factor_below(Blas& blas, Block tile, Span own, Pivots& pivots) {
    blocked::getrf(blas, tile.rows_in({own.begin, tile.rows}), pivots.rows_of(own), own.begin);
    const std::span<Complex> values = pivots.values_of(own);
    blas.read_diagonal(tile.rows_in(own), values);
    for (Index j = 0; j < own.size(); ++j) {
        if (values[j] != 0.0) {
            continue;
        }
        if (!pivots.lifts_zeros) {
            throw PivotFailure(own.begin + j);
        }
        values[j] = unit_roundoff(tile.type) / 1024;
        blas.fill(Part::all, tile.rows_in(own)({j, j + 1}, {j, j + 1}), values[j].real());
    }
}

void swap_rows(Blas& blas, Block tile, Span own, const Pivots& pivots) {
    blas.swap_rows(tile.rows_in({own.begin, tile.rows}), pivots.rows_of(own), own.begin);
}

/// Multiplies by -L1⁻¹ rows that include L1's own. As in getri, each strip of L1 moves out of the way just
/// before it is needed.
void substitute_over_lower(Blas& blas, Block rows, Span own) {
    const std::vector<Span> strips = split({0, own.size()}, leaf_width);
    for (auto strip = strips.rbegin(); strip != strips.rend(); ++strip) {
        const Span leaf{0, strip->size()};
        const Block stored = rows({own.begin + strip->begin, own.end}, *strip);
        const Block lower = blas.workspace(stored.rows, stored.columns, rows.type);
        blas.copy(Part::strictly_lower, stored, lower);
        blas.fill(Part::strictly_lower, stored, 0);
        blocked::add_product(blas, 1, rows.columns_in({strip->end, own.size()}), lower.below(leaf),
                             rows.columns_in(*strip));
        blocked::trmm(blas, -1, Side::right, {lower.rows_in(leaf), Part::strictly_lower},
                      rows.columns_in(*strip));
    }
}

Work own_work(Index rows, Span own, Index pivots) {
    const double flops = product_flops(rows, own.size(), own.size()) / 2;
    return {.flops = flops, .triangular = flops, .pivots = pivots};
}

/// `triangle_rows` of the `rows` stand for the panel's triangles.
Work update_work(Index rows, Index triangle_rows, Span own, Index width) {
    return {.flops = product_flops(rows, width, own.size()),
            .triangular = product_flops(triangle_rows, width, own.size()),
            .entries = 16 * own.size() * width};
}

} // namespace

Codelet factor_for_inverse(Index n, Span own, Pivots& pivots) {
    return {"getrf+trsm+trtri", own_work(n, own, own.size()),
            [own, &pivots](Blas& blas, Block /*panel*/, Block tile) {
                factor_below(blas, tile, own, pivots);
                const Block diagonal = tile.rows_in(own);
                blocked::trsm(blas, Side::right, {diagonal, Part::upper}, tile.above(own));
                blocked::trtri(blas, -1, {diagonal, Part::upper});
                for (const Span leaf : split({0, own.size()}, leaf_width)) {
                    blocked::trtri(blas, 1, {diagonal(leaf, leaf), Part::strictly_lower});
                }
            }};
}

Codelet apply_panel(Index n, Span own, Index width, const Pivots& pivots) {
    return {
        "gemm", update_work(n, own.size(), own, width),
        [own, &pivots](Blas& blas, Block panel, Block tile) {
            const Block pivot_rows = tile.rows_in(own);
            swap_rows(blas, tile, own, pivots);
            blocked::substitute(blas, 1, Side::left, {panel.rows_in(own), Part::strictly_lower}, pivot_rows);
            blocked::add_product(blas, -1, panel.above(own), pivot_rows, tile.above(own));
            blocked::add_product(blas, -1, panel.below(own), pivot_rows, tile.below(own));
            blocked::trmm(blas, -1, Side::left, {panel.rows_in(own), Part::upper}, pivot_rows);
        },
        Span{0, n}};
}

Codelet times_inverse_of_lower(Index n, Span own) {
    return {"trsm", own_work(n, own, 0), [own](Blas& blas, Block /*panel*/, Block tile) {
                if (own.size() <= leaf_width) {
                    substitute_over_lower(blas, tile, own);
                    return;
                }
                const Triangular lower{tile.rows_in(own), Part::strictly_lower};
                blocked::substitute(blas, -1, Side::right, lower, tile.above(own));
                blocked::substitute(blas, -1, Side::right, lower, tile.below(own));
                substitute_over_lower(blas, lower.block, {0, own.size()});
            }};
}

Codelet factor(Index n, Span own, Pivots& pivots) {
    return {
        "getrf", own_work(n - own.begin - own.size() / 3, own, own.size()),
        [own, &pivots](Blas& blas, Block /*panel*/, Block tile) { factor_below(blas, tile, own, pivots); }};
}

Codelet eliminate(Index n, Span own, Index width, const Pivots& pivots) {
    const Codelet forward = substitute({Part::strictly_lower}, n, own, width);
    return {"gemm", update_work(n - own.begin - own.size() / 2, own.size() / 2, own, width),
            [own, &pivots, run = forward.run](Blas& blas, Block panel, Block tile) {
                swap_rows(blas, tile, own, pivots);
                run(blas, panel, tile);
            },
            forward.panel_rows};
}

} // namespace tileinv::lu
