#include "codelets/cholesky.hpp"

#include "codelets/blocked.hpp"
#include "tiles/card.hpp"

namespace tileinv::chol {

namespace {

/// A product with the rows of a tile from its diagonal down, half of whose diagonal block is zero.
Work trapezoid_work(Index n, Span diagonal, Index width) {
    return {.flops = product_flops(n - diagonal.begin - diagonal.size() / 2, diagonal.size(), width),
            .triangular = product_flops(diagonal.size(), diagonal.size(), width) / 2};
}

Work own_work(Index n, Span own, Index pivots) {
    const double flops = product_flops(n - own.begin - 2 * own.size() / 3, own.size(), own.size()) / 2;
    return {.flops = flops, .triangular = flops, .pivots = pivots};
}

} // namespace

Codelet eliminate(Index n, Span other, Span own) {
    return {"herk+gemm", trapezoid_work(n, own, other.size()),
            [own](Blas& blas, Block panel, Block tile) {
                blocked::herk(blas, -1, Op::none, panel.rows_in(own), Op::adjoint, tile.rows_in(own));
                blocked::add_product(blas, -1, Op::none, panel.below(own), Op::adjoint, panel.rows_in(own),
                                     tile.below(own));
            },
            Span{own.begin, n}};
}

Codelet factor(Index n, Span own, Pivots& pivots) {
    return {
        "potrf+trsm", own_work(n, own, own.size() / 8),
        [own, &pivots](Blas& blas, Block /*panel*/, Block tile) {
            const Index positive = blocked::potrf(blas, tile.rows_in(own));
            const std::span<Complex> values = pivots.values_of(own).first(positive);
            blas.read_diagonal(tile.rows_in(own), values);
            // OpenBLAS lets a NaN pass for positive.
            const auto failed =
                std::ranges::find_if(values, [](Complex value) { return !(value.real() > 0); });
            if (failed - values.begin() < own.size()) {
                throw PivotFailure(own.begin + (failed - values.begin()));
            }
            blocked::trsm(blas, Side::right, {tile.rows_in(own), Part::lower, Op::adjoint}, tile.below(own));
        }};
}

Codelet apply_inverse(Index n, Span other, Span own) {
    return {"gemm+trmm", trapezoid_work(n, other, own.size()),
            [other](Blas& blas, Block panel, Block tile) {
                blocked::add_product(blas, -1, panel.below(other), tile.rows_in(other), tile.below(other));
                blocked::trmm(blas, -1, Side::left, {panel.rows_in(other), Part::lower}, tile.rows_in(other));
            },
            Span{other.begin, n}};
}

Codelet invert(Index n, Span own) {
    return {"trsm+trtri", own_work(n, own, 0), [own](Blas& blas, Block /*panel*/, Block tile) {
                blocked::trsm(blas, Side::right, {tile.rows_in(own), Part::lower}, tile.below(own));
                blocked::trtri(blas, 1, {tile.rows_in(own), Part::lower});
            }};
}

Codelet clear_above_diagonal(Span own) {
    return {"clear", Work{.entries = own.size() * own.size() / 2},
            [own](Blas& blas, Block /*panel*/, Block tile) {
                if (own.size() > 1) {
                    blas.fill(Part::upper, tile({own.begin, own.end - 1}, {1, own.size()}), 0);
                }
            }};
}

Codelet square(Index n, Span own) {
    return {"lauum+herk", own_work(n, own, 0), [own](Blas& blas, Block /*panel*/, Block tile) {
                blocked::lauum(blas, tile.rows_in(own));
                blocked::herk(blas, 1, Op::adjoint, tile.below(own), Op::none, tile.rows_in(own));
            }};
}

Codelet apply_adjoint(Index n, Span other, Span own, Op flip) {
    return {"trmm+gemm", trapezoid_work(n, other, own.size()),
            [other, flip](Blas& blas, Block panel, Block tile) {
                blocked::trmm(blas, 1, Side::left, {panel.rows_in(other), Part::lower, flip},
                              tile.rows_in(other));
                blocked::add_product(blas, 1, flip, panel.below(other), Op::none, tile.below(other),
                                     tile.rows_in(other));
            },
            Span{other.begin, n}};
}

Codelet mirror_panel(Span other, Span own, Transposing how, int threads) {
    return {"mirror", Work{.entries = 2 * other.size() * own.size()},
            [=](Blas& /*blas*/, Block panel, Block tile) {
                transpose(panel.rows_in(own), tile.rows_in(other), how, threads);
            },
            own};
}

Codelet mirror_diagonal(Span own, Op flip, int threads) {
    return {"mirror", Work{.entries = own.size() * own.size()},
            [=](Blas& /*blas*/, Block /*panel*/, Block tile) {
                const Block square = tile.rows_in(own);
                mirror(square, Triangle::lower, {flip == Op::adjoint}, threads);
                if (flip == Op::adjoint && is_complex(square.type)) {
                    through_host(square.diagonal(), Access::update, 1, [](Block diagonal, Index /*first*/) {
                        for (Index j = 0; j < diagonal.columns; ++j) {
                            set_entry(diagonal, 0, j, entry(diagonal, 0, j).real());
                        }
                    });
                }
            }};
}

Codelet average_diagonal(Span own, Op flip, int threads) {
    const Codelet average{
        "mirror", Work{.entries = own.size() * own.size()}, [=](Blas& /*blas*/, Block /*panel*/, Block tile) {
            mirror(tile.rows_in(own), Triangle::upper, {flip == Op::adjoint, true}, threads);
        }};
    return average.then(mirror_diagonal(own, flip, threads));
}

} // namespace tileinv::chol
