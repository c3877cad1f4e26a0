#include "codelets/symmetric_pivots.hpp"

#include <numbers>
#include <numeric>

namespace tileinv {

namespace {

using Role = SymmetricPivot::Role;

constexpr double root_half = std::numbers::sqrt2 / 2;
/// A diagonal entry is a pivot if it is at least this share of each entry that it eliminates.
constexpr double least_pivot_share = 0.5;
constexpr std::array<Complex, 4> powers_of_i{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};

/// Works on both triangles of a copy in double precision.
template <class T>
class BlockFactoring {
public:
    BlockFactoring(Block square, Index first, Op flip)
        : n_(square.rows), hermitian_(flip == Op::adjoint), values_(n_ * n_), pivots_(n_) {
        copy(square, block());
        mirror(block(), Triangle::lower, {hermitian_});
        for (Index i = 0; i < n_; ++i) {
            pivots_[i].source = first + i;
        }
    }

    Block block() { return Block::packed(values_.data(), n_, n_, scalar_of<T>()); }
    const SymmetricPivot& pivot(Index k) const { return pivots_[k]; }

    /// Brings a pivot to row k, unless it is the second of a pair.
    void choose(Index k) {
        if (pivots_[k].role == Role::difference) {
            return;
        }
        Index best = k;
        for (Index i = k; i < n_; ++i) {
            best = std::norm(at(i, i)) > std::norm(at(best, best)) ? i : best;
        }
        const auto outweighs = [&](Index i, Index j) {
            return least_pivot_share * least_pivot_share * std::norm(at(i, j)) > std::norm(at(best, best));
        };
        if (!outweighs(largest_in_column(best, k), best)) {
            swap(k, best);
            return;
        }
        Index column = k;
        Index row = k;
        for (Index j = k; j < n_; ++j) {
            if (const Index i = largest_in_column(j, j); std::norm(at(i, j)) > std::norm(at(row, column))) {
                row = i;
                column = j;
            }
        }
        swap(k, column);
        swap(k + 1, row);
        turn_pair(k);
    }

    /// Leaves column k of L, and returns the pivot.
    T eliminate(Index k) {
        const T value = hermitian_ ? T(std::real(at(k, k))) : at(k, k);
        pivots_[k].is_negative = hermitian_ && std::real(value) < 0;
        const double sign = pivots_[k].is_negative ? -1 : 1;
        at(k, k) = std::sqrt(value * sign);
        const T reciprocal = sign / at(k, k);
        for (Index i = k + 1; i < n_; ++i) {
            at(i, k) = times(at(i, k), reciprocal);
        }
        for (Index j = k + 1; j < n_; ++j) {
            const T factor = flipped(at(j, k)) * sign;
            const T* from = &at(0, k);
            T* to = &at(0, j);
#pragma omp simd
            for (Index i = k + 1; i < n_; ++i) {
                to[i] -= times(from[i], factor);
            }
        }
        return value;
    }

private:
    T& at(Index row, Index column) { return values_[row + column * n_]; }
    T flipped(T value) const { return hermitian_ ? conjugate(value) : value; }

    Index largest_in_column(Index column, Index first) {
        return std::max_element(&at(first, column), &at(0, column) + n_,
                                [](T a, T b) { return std::norm(a) < std::norm(b); }) -
               &at(0, column);
    }

    void swap(Index a, Index b) {
        for (Index i = 0; i < n_ && a != b; ++i) {
            std::swap(at(a, i), at(b, i));
        }
        std::swap_ranges(&at(0, a), &at(0, a) + (a != b ? n_ : 0), &at(0, b));
        std::swap(pivots_[a].source, pivots_[b].source);
    }

    /// The entry between rows k and k + 1 is the largest of all, so this brings two large ones to the
    /// diagonal.
    void turn_pair(Index k) {
        const auto sum_with = [&](int turns) {
            const T coupling = times(convert<T>(powers_of_i.at(turns)), at(k + 1, k));
            return std::norm(at(k, k) + at(k + 1, k + 1) + coupling + flipped(coupling));
        };
        int turns = 0;
        const int step = is_complex_v<T> && hermitian_ ? 1 : 2;
        for (int other = step; other < 4; other += step) {
            turns = sum_with(other) > sum_with(turns) ? other : turns;
        }
        const auto turn = [](T& first, T& second, T phase) {
            const T turned = times(phase, second);
            second = (first - turned) * root_half;
            first = (first + turned) * root_half;
        };
        const T phase = convert<T>(powers_of_i.at(turns));
        for (Index j = 0; j < n_; ++j) {
            turn(at(k, j), at(k + 1, j), phase);
        }
        for (Index i = 0; i < n_; ++i) {
            turn(at(i, k), at(i, k + 1), conjugate(phase));
        }
        pivots_[k].role = Role::sum;
        pivots_[k].quarter_turns = turns;
        pivots_[k + 1].role = Role::difference;
    }

    Index n_;
    bool hermitian_;
    std::vector<T> values_;
    std::vector<SymmetricPivot> pivots_;
};

/// The rows of T, or of Tᴴ, for some whole pivot blocks. Nothing if those are the identity's.
std::vector<Mix> mixes_of(Span own, Direction direction, const Pivots& pivots) {
    std::vector<Mix> mixes(own.size());
    bool is_identity = true;
    const auto pivot_at = [&](int line) { return SymmetricPivot::of(pivots.rows[own.begin + line]); };
    for (int line = 0; line < own.size(); ++line) {
        const SymmetricPivot pivot = pivot_at(line);
        const auto source = static_cast<int>(pivot.source - own.begin);
        is_identity = is_identity && source == line && pivot.role == Role::alone;
        if (pivot.role == Role::alone) {
            const auto [to, from] =
                direction == Direction::forward ? std::pair(line, source) : std::pair(source, line);
            mixes[to] = {from, from, 1, 0};
            continue;
        }
        const int next = line + 1;
        const auto other = static_cast<int>(pivot_at(next).source - own.begin);
        const Complex weight = powers_of_i.at(pivot.quarter_turns) * root_half;
        if (direction == Direction::forward) {
            mixes[line] = {source, other, root_half, weight};
            mixes[next] = {source, other, root_half, -weight};
        } else {
            mixes[source] = {line, next, root_half, root_half};
            mixes[other] = {line, next, std::conj(weight), -std::conj(weight)};
        }
        line = next;
    }
    return is_identity ? std::vector<Mix>{} : mixes;
}

} // namespace

void factor_pivot_block(Block square, Span own, Op flip, Pivots& pivots) {
    dispatch(square.type, [&]<class T>(T) {
        BlockFactoring<Wide<T>> factoring(square, own.begin, is_complex_v<T> ? flip : Op::adjoint);
        for (Index k = 0; k < own.size(); ++k) {
            factoring.choose(k);
            const Complex value = factoring.eliminate(k);
            if (!(magnitude(value) > 0 && std::isfinite(magnitude(value)))) {
                throw PivotFailure(own.begin + k);
            }
            pivots.values[own.begin + k] = value;
            pivots.rows[own.begin + k] = factoring.pivot(k).code();
        }
        for (Index j = 0; j < own.size(); ++j) {
            copy(factoring.block()({j, own.size()}, {j, j + 1}), square({j, own.size()}, {j, j + 1}));
        }
    });
}

void mix_lines(Blas& blas, Side side, Direction direction, Block a, Span own, const Pivots& pivots) {
    for (Span lines : split({own.begin / most_mixed_lines * most_mixed_lines, own.end}, most_mixed_lines)) {
        lines = lines.within(own);
        if (const std::vector<Mix> mixes = mixes_of(lines, direction, pivots); !mixes.empty() && !a.empty()) {
            const Span inside = lines.shifted(-own.begin);
            blas.mix(side, side == Side::left ? a.rows_in(inside) : a.columns_in(inside), mixes);
        }
    }
}

std::vector<double> signs_of(Span own, const Pivots& pivots) {
    std::vector<double> signs(own.size());
    std::ranges::transform(pivots.rows_of(own), signs.begin(),
                           [](Index code) { return SymmetricPivot::of(code).is_negative ? -1 : 1; });
    return signs;
}

void apply_signs(Blas& blas, Side side, Block a, Span own, const Pivots& pivots) {
    if (const std::vector<double> signs = signs_of(own, pivots); !a.empty() && std::ranges::min(signs) < 0) {
        const std::vector<double> ones(side == Side::left ? a.columns : a.rows, 1);
        blas.scale(Part::all, a, side == Side::left ? signs : ones, side == Side::left ? ones : signs);
    }
}

} // namespace tileinv
