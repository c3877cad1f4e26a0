#include "codelets/ldl.hpp"

#include "codelets/blocked.hpp"
#include "codelets/cholesky.hpp"

namespace tileinv::ldl {

namespace {

/// Terms of a product, which have one sign unless that is 0.
struct Terms {
    Span depth;
    double sign;
};

/// A run of one sign is a plain product. Runs that are too short for that go together, up to `longest`.
std::vector<Terms> group_by_sign(std::span<const double> signs, Index longest) {
    constexpr Index shortest_run = 128;
    constexpr Index few_runs = 4;
    std::vector<Terms> runs;
    for (Index k = 0; k < std::ssize(signs); ++k) {
        if (runs.empty() || runs.back().sign != signs[k]) {
            runs.push_back({{k, k}, signs[k]});
        }
        ++runs.back().depth.end;
    }
    std::vector<Terms> groups;
    bool is_open = false;
    for (const Terms& run : runs) {
        const bool is_short = run.depth.size() < shortest_run && std::ssize(runs) > few_runs;
        if (is_short && is_open && run.depth.end - groups.back().depth.begin <= longest) {
            groups.back() = {{groups.back().depth.begin, run.depth.end}, 0};
        } else {
            groups.push_back(run);
        }
        is_open = is_short;
    }
    return groups;
}

/// Leaves only the terms of `a` whose sign is negative.
void keep_negative(Blas& blas, Op op, Block a, std::span<const double> signs) {
    std::vector<double> mask(signs.size());
    std::ranges::transform(signs, mask.begin(), [](double sign) { return sign < 0 ? 1 : 0; });
    const std::vector<double> ones(op == Op::none ? a.rows : a.columns, 1);
    blas.scale(Part::all, a, op == Op::none ? ones : mask, op == Op::none ? mask : ones);
}

/// c -= a S bᴴ, where b is the top square's rows of a, and only the lower triangle of that square is written.
void subtract_signed(Blas& blas, Block a, std::span<const double> signs, Op flip, Block c) {
    const Span top{0, c.columns};
    for (const auto [depth, sign] :
         group_by_sign(signs, std::min(std::max(a.columns, c.columns), leaf_width))) {
        const Block terms = a.columns_in(depth);
        Block b = terms.rows_in(top);
        blocked::herk(blas, sign == 0 ? -1 : -sign, Op::none, b, flip, c.rows_in(top));
        if (sign == 0) {
            const std::span<const double> own = signs.subspan(depth.begin, depth.size());
            b = blas.workspace(b.rows, b.columns, b.type);
            blas.copy(Part::all, terms.rows_in(top), b);
            blas.scale(Part::all, b, std::vector<double>(b.rows, 1), own);
        }
        blocked::add_product(blas, sign == 0 ? -1 : -sign, Op::none, terms.below(top), flip, b, c.below(top));
        if (sign == 0) {
            keep_negative(blas, Op::none, b, signs.subspan(depth.begin, depth.size()));
            blocked::herk(blas, 2, Op::none, b, flip, c.rows_in(top));
        }
    }
}

/// The lower triangle of c += aᴴ S a
void add_signed_square(Blas& blas, Block a, std::span<const double> signs, Op flip, Block c) {
    for (const auto [depth, sign] : group_by_sign(signs, std::min(c.columns, leaf_width))) {
        blocked::herk(blas, sign == 0 ? 1 : sign, flip, a.rows_in(depth), Op::none, c);
        if (sign == 0) {
            const Block negative = blas.workspace(depth.size(), a.columns, a.type);
            blas.copy(Part::all, a.rows_in(depth), negative);
            keep_negative(blas, flip, negative, signs.subspan(depth.begin, depth.size()));
            blocked::herk(blas, -2, flip, negative, Op::none, c);
        }
    }
}

class Factoring {
public:
    /// `tile` has all the matrix's rows, and its columns are `own`.
    Factoring(Blas& blas, Block tile, Span own, Op flip, Pivots& pivots)
        : blas_(blas), tile_(tile), first_(own.begin), flip_(flip), pivots_(pivots) {}

    void factor_square(Span own) {
        const Index blocks = ceil_div(own.end, pivot_block) - own.begin / pivot_block;
        if (blocks == 1) {
            blas_.change_on_host(at(own, own), [&](Block square) {
                factor_pivot_block(square, own, flip_, pivots_);
                if (std::ranges::max(largest_in_columns(square, 1, Triangle::lower)) > largest_factor_entry) {
                    throw PivotFailure(own.begin);
                }
            });
            return;
        }
        const Span first{own.begin, (own.begin / pivot_block + blocks / 2) * pivot_block};
        const Span second{first.end, own.end};
        factor_square(first);
        solve_below(second, first);
        subtract_signed(blas_, at(second, first), signs_of(first, pivots_), flip_, at(second, second));
        factor_square(second);
        mix_lines(blas_, Side::left, Direction::forward, at(second, first), second, pivots_);
    }

    /// B becomes B Tᴴ L⁻ᴴ S
    void solve_below(Span rows, Span own) {
        const Block below = at(rows, own);
        mix_lines(blas_, Side::right, Direction::forward, below, own, pivots_);
        blocked::trsm(blas_, Side::right, {at(own, own), Part::lower, flip_}, below);
        apply_signs(blas_, Side::right, below, own, pivots_);
        std::vector<double> limits(own.size());
        std::ranges::transform(pivots_.values_of(own), limits.begin(), [](Complex pivot) {
            return std::min(largest_factor_entry, largest_multiplier * std::sqrt(std::abs(pivot)));
        });
        if (!below.empty() && blas_.exceeds(below, limits)) {
            throw PivotFailure(own.begin);
        }
    }

private:
    Block at(Span rows, Span columns) const { return tile_(rows, columns.shifted(-first_)); }

    Blas& blas_;
    Block tile_;
    Index first_;
    Op flip_;
    Pivots& pivots_;
};

/// A lower triangle m, whose rows are `own`, becomes that of mᴴ S m.
void square_triangle(Blas& blas, Block m, Span own, Op flip, const Pivots& pivots) {
    if (m.rows <= blas.dense_triangle_width()) {
        const std::vector<double> signs = signs_of(own, pivots);
        const auto [least, most] = std::ranges::minmax(signs);
        const Block dense = blas.workspace(m.rows, m.rows, m.type);
        blas.fill(Part::upper, dense, 0);
        blas.copy(Part::lower, m, dense);
        blas.herk(most, flip, dense, Op::none, 0, m);
        if (least != most) {
            keep_negative(blas, flip, dense, signs);
            blas.herk(-2, flip, dense, Op::none, 1, m);
        }
        return;
    }
    const Span first{0, round_up(m.rows / 2, blas.dense_triangle_width())};
    const Span second{first.end, m.rows};
    square_triangle(blas, m(first, first), first.shifted(own.begin), flip, pivots);
    add_signed_square(blas, m(second, first), signs_of(second.shifted(own.begin), pivots), flip,
                      m(first, first));
    apply_signs(blas, Side::left, m(second, first), second.shifted(own.begin), pivots);
    blocked::trmm(blas, 1, Side::left, {m(second, second), Part::lower, flip}, m(second, first));
    square_triangle(blas, m(second, second), second.shifted(own.begin), flip, pivots);
}

/// Costs as much as Cholesky's task.
Codelet in_place_of(Codelet cholesky, decltype(Codelet::run) run) {
    cholesky.run = std::move(run);
    return cholesky;
}

} // namespace

Codelet eliminate(Index n, Span other, Span own, Op flip, const Pivots& pivots) {
    return in_place_of(chol::eliminate(n, other, own), [=, &pivots](Blas& blas, Block panel, Block tile) {
        subtract_signed(blas, panel.rows_in({own.begin, n}), signs_of(other, pivots), flip,
                        tile.rows_in({own.begin, n}));
    });
}

Codelet factor(Index n, Span own, Op flip, Pivots& pivots) {
    Codelet codelet =
        in_place_of(chol::factor(n, own, pivots), [=, &pivots](Blas& blas, Block /*panel*/, Block tile) {
            Factoring factoring(blas, tile, own, flip, pivots);
            factoring.factor_square(own);
            factoring.solve_below({own.end, n}, own);
        });
    codelet.name = "sytrf+trsm";
    codelet.work.pivots = own.size();
    codelet.work.entries = 7 * (n - own.begin) * own.size();
    return codelet;
}

Codelet square(Index n, Span own, Op flip, const Pivots& pivots) {
    return in_place_of(chol::square(n, own), [=, &pivots](Blas& blas, Block /*panel*/, Block tile) {
        square_triangle(blas, tile.rows_in(own), own, flip, pivots);
        add_signed_square(blas, tile.below(own), signs_of({own.end, n}, pivots), flip, tile.rows_in(own));
        apply_signs(blas, Side::left, tile.below(own), {own.end, n}, pivots);
    });
}

Codelet unmix(Index n, Span own, Op flip, const Pivots& pivots) {
    const Span rows{own.begin, n};
    return {"mix", Work{.entries = 8 * rows.size() * own.size()},
            [=, &pivots](Blas& blas, Block /*panel*/, Block tile) {
                blas.mirror(tile.rows_in(own), flip);
                mix_lines(blas, Side::left, Direction::back, tile.rows_in(rows), rows, pivots);
                mix_lines(blas, Side::right, Direction::back, tile.rows_in(rows), own, pivots);
            }};
}

Codelet mix_rows(Direction direction, Span own, Index width, const Pivots& pivots) {
    return {"mix", Work{.entries = 4 * own.size() * width},
            [=, &pivots](Blas& blas, Block /*panel*/, Block tile) {
                mix_lines(blas, Side::left, direction, tile.rows_in(own), own, pivots);
            }};
}

Codelet sign_rows(Index n, Index width, const Pivots& pivots) {
    return {"signs", Work{.entries = 2 * n * width}, [n, &pivots](Blas& blas, Block /*panel*/, Block tile) {
                apply_signs(blas, Side::left, tile, {0, n}, pivots);
            }};
}

} // namespace tileinv::ldl
