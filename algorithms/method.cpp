#include "algorithms/method.hpp"

#include "codelets/blocked.hpp"
#include "codelets/cholesky.hpp"
#include "codelets/lu.hpp"
#include "runtime/on_card.hpp"
#include "tiles/permutation.hpp"

namespace tileinv {

namespace {

using Panels = Sweep::Panels;

class Cholesky final : public Method {
public:
    Cholesky()
        : Method("positive-definite", Structure::positive_definite, Shape::Panels::lower, 1.0 / 3,
                 Op::adjoint) {}

    Sweep factor(const Tiling& tiles, const Scaling& scaling, Pivots& pivots) const override {
        const Index n = tiles.height();
        return {.panels = Panels::earlier,
                .before = scale_both_sides(tiles, Part::lower, scaling),
                .own = [&, n](Index j) { return chol::factor(n, tiles[j].columns, pivots); },
                .apply = [&, n](Index k,
                                Index j) { return chol::eliminate(n, tiles[k].columns, tiles[j].columns); }};
    }

    std::array<TriangularFactor, 2> triangles(Op /*op*/) const override {
        return {{{Part::lower}, {Part::lower, Op::adjoint}}};
    }

    Codelet forward_step(const Tiling& tiles, Index k, Index j, const Pivots& /*pivots*/) const override {
        return substitute({Part::lower}, tiles.height(), tiles[k].columns, tiles[j].columns.size());
    }

    Sweeps invert(const Tiling& tiles, const Scaling& scaling, Start start, ColumnPlaces& /*places*/,
                  int threads) const override {
        Sweeps sweeps = invert_from_lower_factor(tiles, scaling, flip, threads);
        if (!start.is_factored()) {
            sweeps.insert(sweeps.begin(), factor(tiles, scaling, *start.pivots));
        }
        return sweeps;
    }
};

} // namespace

Sweep Lu::factor(const Tiling& tiles, const Scaling& scaling, Pivots& pivots) const {
    return {.panels = Panels::earlier,
            .before = scale_both_sides(tiles, Part::all, scaling),
            .own = [&](Index j) { return lu::factor(tiles.height(), tiles[j].columns, pivots); },
            .apply = [&](Index k, Index j) { return forward_step(tiles, k, j, pivots); }};
}

std::array<TriangularFactor, 2> Lu::triangles(Op op) const {
    const TriangularFactor lower{Part::strictly_lower, op};
    const TriangularFactor upper{Part::upper, op};
    return op == Op::none ? std::array{lower, upper} : std::array{upper, lower};
}

Codelet Lu::forward_step(const Tiling& tiles, Index k, Index j, const Pivots& pivots) const {
    return lu::eliminate(tiles.height(), tiles[k].columns, tiles[j].columns.size(), pivots);
}

Sweeps Lu::invert(const Tiling& tiles, const Scaling& scaling, Start start, ColumnPlaces& places,
                  int /*threads*/) const {
    const Index n = tiles.height();
    Pivots& pivots = *start.pivots;
    const auto apply = [&, n](Index k, Index j) {
        return lu::apply_panel(n, tiles[k].columns, tiles[j].columns.size(), pivots);
    };
    // The scaled inverse X becomes C X R.
    const auto unscale = [&](Index j) {
        return scale(tiles[j], Part::all, scaling.columns,
                     [&](Index column) { return scaling.rows[places.get()[column]]; });
    };
    return {
        {.panels = Panels::earlier,
         .before = scale_both_sides(tiles, Part::all, scaling),
         .own = [&, n](Index j) { return lu::factor_for_inverse(n, tiles[j].columns, pivots); },
         .apply = apply},
        {.panels = Panels::later,
         .follows_closely = true,
         .own = [&, n](Index j) { return lu::times_inverse_of_lower(n, tiles[j].columns); },
         .apply = apply,
         .after = unscale},
    };
}

void Lu::add_later_pivots(Blas& blas, Block rows, Span later, const Pivots& pivots) const {
    blocked::swap_rows(blas, rows, pivots.rows_of(later), later.begin, longest_swaps(rows));
}

std::span<const Index> ColumnPlaces::get() {
    const std::lock_guard lock(placing_);
    if (places_.empty()) {
        places_ = permutation_of(pivots_.rows);
    }
    return places_;
}

const Method& Method::of(Structure structure) {
    static const Lu lu("general", Op::none);
    static const Cholesky cholesky;
    if (structure == Structure::symmetric) {
        return ldl(Op::adjoint);
    }
    return structure == Structure::positive_definite ? static_cast<const Method&>(cholesky) : lu;
}

Sweep invert_lower_factor(const Tiling& tiles, bool alone) {
    const Index n = tiles.height();
    return {.panels = Panels::earlier,
            .descending = true,
            .own = [&, n](Index j) { return chol::invert(n, tiles[j].columns); },
            .apply = [&, n](Index k,
                            Index j) { return chol::apply_inverse(n, tiles[k].columns, tiles[j].columns); },
            .after = alone
                         ? Sweep::Step([&](Index j) { return chol::clear_above_diagonal(tiles[j].columns); })
                         : nullptr};
}

Sweeps invert_from_lower_factor(const Tiling& tiles, const Scaling& scaling, Op flip, int threads) {
    const Index n = tiles.height();
    return {
        invert_lower_factor(tiles, false),
        {.panels = Panels::later,
         .own = [&, n](Index j) { return chol::square(n, tiles[j].columns); },
         .apply =
             [&, n, flip](Index k, Index j) {
                 return chol::apply_adjoint(n, tiles[k].columns, tiles[j].columns, flip);
             },
         .after = scale_both_sides(tiles, Part::lower, scaling)},
        {.panels = Panels::earlier,
         .on_host = true,
         .own = [&, flip,
                 threads](Index j) { return chol::mirror_diagonal(tiles[j].columns, flip, threads); },
         .apply =
             [&, flip, threads](Index k, Index j) {
                 Codelet mirror =
                     chol::mirror_panel(tiles[k].columns, tiles[j].columns, {flip == Op::adjoint}, threads);
                 mirror.writes_above = true;
                 return mirror;
             }},
    };
}

Codelet scale(const Tile& tile, Part part, const std::vector<double>& rows,
              std::function<double(Index)> column_scale) {
    return {"scale", Work{.entries = 2 * tile.rows.size() * tile.columns.size()},
            [=, &rows, column_scale = std::move(column_scale)](Blas& blas, Block /*panel*/, Block block) {
                std::vector<double> columns(tile.columns.size());
                for (Index j = 0; j < block.columns; ++j) {
                    columns[j] = column_scale(tile.columns.begin + j);
                }
                blas.scale(part, block.rows_in(tile.rows), std::span(rows).subspan(tile.rows.begin), columns);
            }};
}

Sweep::Step scale_both_sides(const Tiling& tiles, Part part, const Scaling& scaling) {
    return [&, part](Index j) {
        return scale(tiles[j], part, scaling.rows, [&](Index column) { return scaling.columns[column]; });
    };
}

} // namespace tileinv
