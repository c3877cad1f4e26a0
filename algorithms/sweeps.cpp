#include "algorithms/sweeps.hpp"

#include "codelets/cholesky.hpp"
#include "codelets/lu.hpp"
#include "tiles/permutation.hpp"

namespace tileinv {

namespace {

using Panels = Sweep::Panels;
using Scales = std::vector<double> Scaling::*;

/// Scales a tile's stored part: its rows by some of A's scales, and its columns by `column_scale(j)`.
Codelet scaling(const Tile& tile, Part part, const Factors& factors, Scales rows,
                std::function<double(Index)> column_scale) {
    return {"scale", Work{.entries = 2 * tile.rows.size() * tile.columns.size()},
            [=, &factors, column_scale = std::move(column_scale)](Blas& blas, Block /*panel*/, Block block) {
                std::vector<double> columns(tile.columns.size());
                for (Index j = 0; j < block.columns; ++j) {
                    columns[j] = column_scale(tile.columns.begin + j);
                }
                blas.scale(part, block.rows_in(tile.rows),
                           std::span(factors.scaling.*rows).subspan(tile.rows.begin), columns);
            }};
}

/// A becomes R A C. On the positive-definite path R = C, so this also turns the scaled inverse into A's.
Sweep::Step scale(const Tiling& tiles, Part part, const Factors& factors) {
    return [&, part](Index j) {
        return scaling(tiles[j], part, factors, &Scaling::rows,
                       [&](Index column) { return factors.scaling.columns[column]; });
    };
}

/// The scaled inverse X becomes C X R.
Sweep::Step unscale(const Tiling& tiles, Factors& factors) {
    return [&](Index j) {
        return scaling(tiles[j], Part::all, factors, &Scaling::columns,
                       [&](Index column) { return factors.scaling.rows[factors.places()[column]]; });
    };
}

/// B becomes R B D, or the scaled solution X becomes C X D⁻¹. D is 1 for the probes.
Sweep::Step scale_right(const Tiling& tiles, const Factors& factors, bool back) {
    return [&, back](Index j) {
        return scaling(tiles[j], Part::all, factors, back ? &Scaling::columns : &Scaling::rows,
                       [&, back, probes = tiles[j].operand == probes_operand](Index column) {
                           return probes ? 1
                                         : std::pow(factors.right_scan->column_scales[column], back ? -1 : 1);
                       });
    };
}

Sweeps invert_general(const Tiling& tiles, Factors& factors) {
    const Index n = tiles.height();
    const auto apply = [&, n](Index k, Index j) {
        return lu::apply_panel(n, tiles[k].columns, tiles[j].columns.size(), factors.pivots);
    };
    return {
        {.panels = Panels::earlier,
         .before = scale(tiles, Part::all, factors),
         .own = [&, n](Index j) { return lu::factor_for_inverse(n, tiles[j].columns, factors.pivots); },
         .apply = apply},
        {.panels = Panels::later,
         .follows_closely = true,
         .own = [&, n](Index j) { return lu::times_inverse_of_lower(n, tiles[j].columns); },
         .apply = apply,
         .after = unscale(tiles, factors)},
    };
}

Sweep factor_definite(const Tiling& tiles, Factors& factors) {
    const Index n = tiles.height();
    return {.panels = Panels::earlier,
            .before = scale(tiles, Part::lower, factors),
            .own = [&, n](Index j) { return cholesky::factor(n, tiles[j].columns, factors.pivots); },
            .apply = [&, n](Index k,
                            Index j) { return cholesky::eliminate(n, tiles[k].columns, tiles[j].columns); }};
}

Sweeps invert_definite(const Tiling& tiles, Factors& factors, int threads) {
    const Index n = tiles.height();
    return {
        factor_definite(tiles, factors),
        {.panels = Panels::earlier,
         .descending = true,
         .own = [&, n](Index j) { return cholesky::invert(n, tiles[j].columns); },
         .apply = [&, n](Index k,
                         Index j) { return cholesky::apply_inverse(n, tiles[k].columns, tiles[j].columns); }},
        {.panels = Panels::later,
         .own = [&, n](Index j) { return cholesky::square(n, tiles[j].columns); },
         .apply = [&, n](Index k,
                         Index j) { return cholesky::apply_adjoint(n, tiles[k].columns, tiles[j].columns); },
         .after = scale(tiles, Part::lower, factors)},
        {.panels = Panels::earlier,
         .on_host = true,
         .own = [&, threads](Index j) { return cholesky::mirror_diagonal(tiles[j].columns, threads); },
         .apply =
             [&, threads](Index k, Index j) {
                 return cholesky::mirror_panel(tiles[k].columns, tiles[j].columns, threads);
             }},
    };
}

Sweeps solve_general(const Tiling& tiles, Factors& factors) {
    const Index n = tiles.height();
    const auto eliminate = [&, n](Index k, Index j) {
        return lu::eliminate(n, tiles[k].columns, tiles[j].columns.size(), factors.pivots);
    };
    return {
        {.panels = Panels::earlier,
         .before = scale(tiles, Part::all, factors),
         .own = [&, n](Index j) { return lu::factor(n, tiles[j].columns, factors.pivots); },
         .apply = eliminate},
        {.panels = Panels::all, .before = scale_right(tiles, factors, false), .apply = eliminate},
        {.panels = Panels::all,
         .descending = true,
         .apply = [&](Index k,
                      Index j) { return lu::back_substitute(tiles[k].columns, tiles[j].columns.size()); },
         .after = scale_right(tiles, factors, true)},
    };
}

Sweeps solve_definite(const Tiling& tiles, Factors& factors) {
    const Index n = tiles.height();
    return {
        factor_definite(tiles, factors),
        {.panels = Panels::all,
         .before = scale_right(tiles, factors, false),
         .apply =
             [&, n](Index k, Index j) {
                 return cholesky::forward_substitute(n, tiles[k].columns, tiles[j].columns.size());
             }},
        {.panels = Panels::all,
         .descending = true,
         .apply =
             [&, n](Index k, Index j) {
                 return cholesky::back_substitute(n, tiles[k].columns, tiles[j].columns.size());
             },
         .after = scale_right(tiles, factors, true)},
    };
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

Sweeps within(const Tolerance& tolerance, Sweeps sweeps) {
    std::ranges::for_each(sweeps, [&](Sweep& sweep) { sweep.tolerance = &tolerance; });
    return sweeps;
}

} // namespace

std::span<const Index> Factors::places() {
    const std::lock_guard lock(placing_);
    if (places_.empty()) {
        places_ = permutation_of(pivots.rows);
    }
    return places_;
}

Workload inversion(Index n, Scalar type, Structure structure, Factors& factors, int threads) {
    const bool definite = structure == Structure::positive_definite;
    return {.shape = {{{n, n}}, type, definite},
            .flops = product_flops(n, n, n) * flop_weight(type) / (definite ? 2 : 1),
            .scanned = n * n,
            .sweeps = [=, &factors](const Tiling& tiles) {
                return within(factors.scaling.tolerance, definite ? invert_definite(tiles, factors, threads)
                                                                  : invert_general(tiles, factors));
            }};
}

Workload solution(Index n, Index columns, Scalar type, Structure structure, Factors& factors) {
    const bool definite = structure == Structure::positive_definite;
    return {.shape = {{{n, n}, {n, columns}, {n, 8 / parts_of(type)}}, type, definite},
            .flops = (product_flops(n, n, n) / (definite ? 6 : 3) + product_flops(n, n, columns)) *
                     flop_weight(type),
            .scanned = n * (2 * n + columns),
            .sweeps = [=, &factors](const Tiling& tiles) {
                // B has units of its own, so only A's products may lean on the size of A's entries.
                Sweeps sweeps = within(factors.right_tolerance, definite ? solve_definite(tiles, factors)
                                                                         : solve_general(tiles, factors));
                sweeps[0].tolerance = &factors.scaling.tolerance;
                return sweeps;
            }};
}

Workload multiplication(Index rows, Index depth, Index columns, Scalar type, bool in_place) {
    return {.shape = {.operands = {{rows, depth}, {rows, columns}, {depth, columns}},
                      .type = type,
                      .product = true,
                      .banded = in_place},
            .flops = product_flops(rows, columns, depth) * flop_weight(type),
            .scanned = depth * (rows + columns),
            .sweeps = multiply,
            .in_place = in_place,
            .streams = !in_place};
}

} // namespace tileinv
