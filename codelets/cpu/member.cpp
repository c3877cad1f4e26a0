#include "codelets/cpu/member.hpp"

#include "codelets/lu.hpp"
#include "tiles/permutation.hpp"

namespace tileinv {

namespace {

/// Up to this size, calls of the BLAS cost more than their flops.
constexpr int largest_small = 40;

template <class T>
void add_multiple(T* __restrict to, const T* __restrict from, T factor, int count) {
    for (int i = 0; i < count; ++i) {
        to[i] += times(from[i], factor);
    }
}

/// getrf and getri in plain loops, which unroll if the order is `fixed`.
template <class T, int fixed = 0>
TILEINV_VECTORIZED void invert_small(T* a, int order) {
    const int n = fixed > 0 ? fixed : order;
    const auto column = [&](int j) { return a + j * n; };
    std::array<int, largest_small> pivots; // NOLINT(*-member-init): each is set before it is read
    for (int k = 0; k < n; ++k) {
        T* own = column(k);
        pivots[k] = k;
        for (int i = k + 1; i < n; ++i) {
            pivots[k] = magnitude(own[i]) > magnitude(own[pivots[k]]) ? i : pivots[k];
        }
        for (int j = 0; j < n; ++j) {
            std::swap(column(j)[k], column(j)[pivots[k]]);
        }
        own[k] = T{1} / own[k];
        for (int i = k + 1; i < n; ++i) {
            own[i] = times(own[i], own[k]);
        }
        for (int j = k + 1; j < n; ++j) {
            add_multiple(column(j) + k + 1, own + k + 1, -column(j)[k], n - k - 1);
        }
    }
    std::array<T, largest_small> saved; // NOLINT(*-member-init): likewise
    for (int j = 0; j < n; ++j) {       // X U = I
        T* own = column(j);
        for (int k = 0; k < j; ++k) {
            saved[k] = -times(std::exchange(own[k], T{}), own[j]);
            add_multiple(own, column(k), saved[k], k + 1);
        }
    }
    for (int j = n - 1; j >= 0; --j) { // X L = U⁻¹
        T* own = column(j);
        for (int k = j + 1; k < n; ++k) {
            saved[k] = std::exchange(own[k], T{});
        }
        for (int k = j + 1; k < n; ++k) {
            add_multiple(own, column(k), -saved[k], n);
        }
    }
    for (int j = n - 1; j >= 0; --j) {
        for (int i = 0; i < n; ++i) {
            std::swap(column(j)[i], column(pivots[j])[i]);
        }
    }
}

} // namespace

void invert_member(Blas& blas, Block member) {
    const Index n = member.rows;
    if (n <= largest_small) {
        dispatch(member.type, [&]<class T>(T) {
            static const std::array kernels{invert_small<T>,    invert_small<T, 2>, invert_small<T, 3>,
                                            invert_small<T, 4>, invert_small<T, 5>, invert_small<T, 6>};
            kernels.at(n <= std::ssize(kernels) ? n - 1 : 0)(member.column<T>(0), static_cast<int>(n));
        });
        return;
    }
    Pivots pivots(n);
    try {
        lu::factor_for_inverse(n, {0, n}, pivots).run(blas, {}, member);
    } catch (const PivotFailure&) {
        set_entry(member, 0, 0, NAN);
        return;
    }
    lu::times_inverse_of_lower(n, {0, n}).run(blas, {}, member);
    permute_columns(member, permutation_of(pivots.rows), 1);
}

} // namespace tileinv
