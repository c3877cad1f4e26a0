// The methods for a symmetric matrix that is not positive definite.
#include "algorithms/method.hpp"
#include "codelets/blocked.hpp"
#include "codelets/cholesky.hpp"
#include "codelets/ldl.hpp"
#include "runtime/on_card.hpp"
#include "tiles/permutation.hpp"

namespace tileinv {

namespace {

using Panels = Sweep::Panels;

class Ldl final : public Method {
public:
    Ldl(const char* name, Op flip)
        : Method(name, Structure::symmetric, Shape::Panels::lower, 1.0 / 3, flip) {}

    Sweep factor(const Tiling& tiles, const Scaling& scaling, Pivots& pivots) const override {
        const Index n = tiles.height();
        return {.panels = Panels::earlier,
                .before = scale_both_sides(tiles, Part::lower, scaling),
                .own = [&, n](Index j) { return ldl::factor(n, tiles[j].columns, flip, pivots); },
                .apply =
                    [&, n](Index k, Index j) {
                        return ldl::eliminate(n, tiles[k].columns, tiles[j].columns, flip, pivots);
                    }};
    }

    std::array<TriangularFactor, 2> triangles(Op /*op*/) const override {
        return {{{Part::lower}, {Part::lower, flip}}};
    }

    Codelet forward_step(const Tiling& tiles, Index k, Index j, const Pivots& pivots) const override {
        return ldl::mix_rows(Direction::forward, tiles[k].columns, tiles[j].columns.size(), pivots)
            .before(substitute({Part::lower}, tiles.height(), tiles[k].columns, tiles[j].columns.size()));
    }

    void add_pivoting(Sweep& forward, Sweep& back, const Tiling& tiles, Start start) const override {
        const Pivots& pivots = start.known_pivots();
        const auto mix = [&](Direction direction, Span rows, Index j) {
            return ldl::mix_rows(direction, rows, tiles[j].columns.size(), pivots);
        };
        const Span all{0, tiles.height()};
        back.before = [&, all](Index j) { return ldl::sign_rows(all.end, tiles[j].columns.size(), pivots); };
        if (start.is_factored()) {
            forward.before = [=, scale = forward.before](Index j) {
                return scale(j).then(mix(Direction::forward, all, j));
            };
            back.after = [=, scale = back.after](Index j) {
                return mix(Direction::back, all, j).before(scale(j));
            };
        } else {
            back.apply = [=, &tiles, substitute = back.apply](Index k, Index j) {
                return substitute(k, j).then(mix(Direction::back, tiles[k].columns, j));
            };
        }
    }

    void add_later_pivots(Blas& blas, Block rows, Span later, const Pivots& pivots) const override {
        mix_lines(blas, Side::left, Direction::forward, rows, later, pivots);
    }

    Sweeps invert(const Tiling& tiles, const Scaling& scaling, Start start, ColumnPlaces& /*places*/,
                  int threads) const override {
        const Index n = tiles.height();
        const Pivots& pivots = start.known_pivots();
        Sweeps sweeps = invert_from_lower_factor(tiles, scaling, flip, threads);
        sweeps[1].own = [&, n](Index j) { return ldl::square(n, tiles[j].columns, flip, pivots); };
        sweeps[1].after = [&, n, unscale = sweeps[1].after](Index j) {
            return ldl::unmix(n, tiles[j].columns, flip, pivots).before(unscale(j));
        };
        if (!start.is_factored()) {
            sweeps[0].apply = [&, apply = sweeps[0].apply](Index k, Index j) {
                return ldl::mix_rows(Direction::forward, tiles[k].columns, tiles[j].columns.size(), pivots)
                    .before(apply(k, j));
            };
            sweeps.insert(sweeps.begin(), factor(tiles, scaling, *start.pivots));
        }
        return sweeps;
    }
};

/// Puts the rows of a tile in the order of the inverse's columns, so that its tiles form a symmetric matrix.
Codelet order_rows(const Tiling& tiles, Index j, const Pivots& pivots) {
    return {"swap", Work{.entries = 4 * tiles.height() * tiles[j].columns.size()},
            [&](Blas& blas, Block /*panel*/, Block tile) {
                blocked::swap_rows(blas, tile, pivots.rows, 0, tiles.width());
            }};
}

Codelet restore_rows(const Tile& own, const Pivots& pivots, int threads) {
    return {"swap", Work{.entries = 2 * own.rows.size() * own.columns.size()},
            [&pivots, threads](Blas& /*blas*/, Block /*panel*/, Block tile) {
                const std::vector<Index> swaps = undoing_swaps(pivots.rows);
                with_blas(tile, threads, [&](Blas& blas, Span some) {
                    blocked::swap_rows(blas, tile.columns_in(some), swaps, 0, longest_swaps(tile));
                });
            }};
}

/// LU, whose inverse is then averaged with its own transpose. Taking one triangle would be simpler, but its
/// residual can be larger by the condition number.
class AveragedLu final : public Lu {
public:
    explicit AveragedLu(Op flip) : Lu("general, averaged", flip) {}

    Sweeps invert(const Tiling& tiles, const Scaling& scaling, Start start, ColumnPlaces& places,
                  int threads) const override {
        const Pivots& pivots = start.known_pivots();
        Sweeps sweeps = Lu::invert(tiles, scaling, start, places, threads);
        sweeps[1].after = [&, unscale = sweeps[1].after](Index j) {
            return unscale(j).then(order_rows(tiles, j, pivots));
        };
        sweeps.push_back(
            {.panels = Panels::earlier,
             .on_host = true,
             .own = [&, threads](Index j) { return chol::average_diagonal(tiles[j].columns, flip, threads); },
             .apply =
                 [&, threads](Index k, Index j) {
                     return chol::mirror_panel(tiles[k].columns, tiles[j].columns,
                                               {flip == Op::adjoint, true}, threads);
                 }});
        sweeps.push_back(
            {.panels = Panels::later,
             .on_host = true,
             .apply =
                 [&, threads](Index k, Index j) {
                     return chol::mirror_panel(tiles[k].columns, tiles[j].columns, {flip == Op::adjoint},
                                               threads);
                 },
             .after = [&, threads](Index j) { return restore_rows(tiles[j], pivots, threads); }});
        return sweeps;
    }
};

} // namespace

const Method& Method::ldl(Op flip) {
    static const Ldl hermitian("symmetric", Op::adjoint);
    static const Ldl transposed("complex symmetric", Op::transpose);
    return flip == Op::adjoint ? hermitian : transposed;
}

const Method& Method::averaged_lu(Op flip) {
    static const AveragedLu hermitian(Op::adjoint);
    static const AveragedLu transposed(Op::transpose);
    return flip == Op::adjoint ? hermitian : transposed;
}

} // namespace tileinv
