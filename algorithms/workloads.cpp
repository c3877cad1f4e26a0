#include "algorithms/workloads.hpp"

#include "codelets/blocked.hpp"
#include "codelets/symmetric_pivots.hpp"

namespace tileinv {

namespace {

using Panels = Sweep::Panels;

double cube(Index n) { return product_flops(n, n, n) / 2; }

Sweeps within(const Tolerance& tolerance, Sweeps sweeps) {
    std::ranges::for_each(sweeps, [&](Sweep& sweep) { sweep.tolerance = &tolerance; });
    return sweeps;
}

/// B becomes R B D, or the scaled solution X becomes C X D⁻¹. D is 1 for the probes, and R and C change
/// places for the adjoint.
Codelet scale_right(const Tile& tile, const Scaling& scaling, const RightSides& b, bool back) {
    return scale(tile, Part::all, back == (b.op == Op::none) ? scaling.columns : scaling.rows,
                 [&b, back, probes = tile.operand == probes_operand](Index column) {
                     return probes ? 1 : back ? reciprocal_of(b.scales[column]) : b.scales[column];
                 });
}

/// Adds B's row swaps to its scaling, on the side of the substitutions.
Codelet with_swaps(Codelet scaling, const Tiling& tiles, const RightSides& b, bool back) {
    scaling.run = [&tiles, &b, back, scale = std::move(scaling.run)](Blas& blas, Block panel, Block tile) {
        if (!back) {
            scale(blas, panel, tile);
        }
        blocked::swap_rows(blas, tile, b.swaps, 0, tiles.width());
        if (back) {
            scale(blas, panel, tile);
        }
    };
    return scaling;
}

/// Scale and substitute forward; substitute back and unscale.
Sweeps substitutions(const Tiling& tiles, Start start, const Scaling& scaling, const RightSides& b) {
    const auto step = [&tiles](TriangularFactor factor, Index k, Index j) {
        return substitute(factor, tiles.height(), tiles[k].columns, tiles[j].columns.size());
    };
    const auto scaled = [&, start](bool back) {
        return [&, start, back](Index j) {
            const Codelet codelet = scale_right(tiles[j], scaling, b, back);
            return start.is_factored() && back == (b.op == Op::adjoint) ? with_swaps(codelet, tiles, b, back)
                                                                        : codelet;
        };
    };
    std::vector<Index> zeros(b.leading_zeros.empty() ? 0 : tiles.count());
    for (Index j = tiles.tiles_of(right_operand).begin;
         !zeros.empty() && j < tiles.tiles_of(right_operand).end; ++j) {
        zeros[j] = std::ranges::min(
            std::span(b.leading_zeros).subspan(tiles[j].columns.begin, tiles[j].columns.size()));
    }
    const std::array<TriangularFactor, 2> factors = start.method.triangles(b.op);
    const auto forward = [&tiles, start, step, factors, zeros](Index k, Index j) {
        const Codelet codelet = start.is_factored() ? step(factors[0], k, j)
                                                    : start.method.forward_step(tiles, k, j, *start.pivots);
        return !zeros.empty() && tiles[k].columns.end <= zeros[j] ? codelet.skipped() : codelet;
    };
    Sweeps sweeps{
        {.panels = Panels::all, .before = scaled(false), .apply = forward},
        {.panels = Panels::all,
         .descending = true,
         .apply = [step, factors](Index k, Index j) { return step(factors[1], k, j); },
         .after = scaled(true)},
    };
    start.method.add_pivoting(sweeps[0], sweeps[1], tiles, start);
    return sweeps;
}

/// C = Σ A(:, k) B(k, :), for one band of rows after another.
Sweeps multiply(const Tiling& tiles) {
    Sweeps sweeps;
    for (const Span band : split(tiles[0].rows, tiles.band_rows())) {
        const auto add_product = [&, band](Index k, Index j) {
            const Span depth = tiles[k].columns;
            const auto run = [=](Blas& blas, Block a, Block b, Block c) {
                blas.gemm(1, Op::none, a.rows_in(band), Op::none, b.rows_in(depth), k == 0 ? 0 : 1,
                          c.rows_in(band));
            };
            return Codelet{
                .name = "gemm",
                .work = {.flops = product_flops(band.size(), tiles[j].columns.size(), depth.size())},
                .panel_rows = band,
                .product = {{run, depth, k == 0}}};
        };
        sweeps.push_back({.panels = Panels::all, .apply = add_product});
    }
    return sweeps;
}

} // namespace

Workload inversion(Index n, Scalar type, Start start, const Scaling& scaling, ColumnPlaces& places,
                   int threads) {
    Workload workload{
        .shape = {{{n, n}}, type, start.method.panels},
        .flops = (start.is_factored() ? 2 : 3) * start.method.factoring_flops * cube(n) * flop_weight(type),
        .scanned = start.is_factored() ? 0 : n * n,
        .sweeps = [=, &scaling, &places](const Tiling& tiles) {
            return within(scaling.tolerance, start.method.invert(tiles, scaling, start, places, threads));
        }};
    workload.finishes_on_host = start.method.flip != Op::none;
    // Kept factors were made with other tiles, and no pivot block may straddle these.
    workload.shape.width_unit = start.is_factored() && !start.method.is_cholesky() ? pivot_block : 1;
    if (start.method.swaps_rows()) {
        workload.places = [&places] { return places.get(); };
    }
    return workload;
}

Workload lower_inversion(Index n, Scalar type, Start start, const Scaling& scaling) {
    return {
        .shape = {{{n, n}}, type, start.method.panels},
        .flops = (start.is_factored() ? 1 : 2) * start.method.factoring_flops * cube(n) * flop_weight(type),
        .scanned = start.is_factored() ? 0 : n * n,
        .sweeps =
            [=, &scaling](const Tiling& tiles) {
                // A tile of L⁻¹ is a panel for the others, so it may have to be stored before it leaves.
                Sweeps sweeps{invert_lower_factor(tiles, true), {.panels = Panels::none, .descending = true}};
                if (!start.is_factored()) {
                    sweeps.insert(sweeps.begin(), start.method.factor(tiles, scaling, *start.pivots));
                }
                return within(scaling.tolerance, std::move(sweeps));
            },
        .result = std::nullopt};
}

Workload solution(Index n, Scalar type, Start start, const Scaling& scaling, const RightSides& b,
                  bool keeps_factors) {
    const Index probes = b.with_probes ? probe_columns(type) : 0;
    double flops =
        product_flops(n, n, b.columns) + (start.is_factored() ? 0 : start.method.factoring_flops * cube(n));
    for (const Index zeros : b.leading_zeros) {
        flops -= static_cast<double>(zeros * (2 * n - zeros));
    }
    return {.shape = {{{n, n}, {n, b.columns}, {n, probes}},
                      type,
                      start.method.panels,
                      start.is_factored() ? Shape::Kind::substituting : Shape::Kind::factoring},
            .flops = flops * flop_weight(type),
            .scanned = n * (b.columns + (start.is_factored() ? 0 : n)),
            .sweeps =
                [=, &scaling, &b](const Tiling& tiles) {
                    Sweeps sweeps = within(b.tolerance, substitutions(tiles, start, scaling, b));
                    if (!start.is_factored()) {
                        Sweep& first = *sweeps.insert(sweeps.begin(),
                                                      start.method.factor(tiles, scaling, *start.pivots));
                        first.tolerance = &scaling.tolerance;
                        first.ends_on_host = keeps_factors;
                    }
                    return sweeps;
                },
            .result = right_operand};
}

Workload multiplication(Index rows, Index depth, Index columns, Scalar type, bool in_place) {
    return {.shape = {.operands = {{rows, depth}, {rows, columns}, {depth, columns}},
                      .type = type,
                      .kind = in_place ? Shape::Kind::banded_product : Shape::Kind::product},
            .flops = product_flops(rows, columns, depth) * flop_weight(type),
            .scanned = depth * (rows + columns),
            .sweeps = multiply,
            .result = 1,
            .holding = in_place ? Workload::Holding::any : Workload::Holding::streamed};
}

} // namespace tileinv
