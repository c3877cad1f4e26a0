#pragma once

#include "codelets/int8/plan.hpp"

namespace tileinv::cuda {

/// A scheme's terms are products of signed sums of the operands' quadrants, and the result's quadrants are
/// signed sums of the terms. A quadrant is 2 x the half of the vectors (for the result, of its rows) + the
/// other half.
struct Signs {
    int quadrants;
    int left[7][4];
    int right[7][4];
    int result[4][7];
};

constexpr Signs signs_of(Scheme scheme) {
    if (scheme == Scheme::plain) {
        return {1, {{1}}, {{1}}, {{1}}};
    }
    return {
        4,
        {{1, 0, 0, 1}, {0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 0, 1}, {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}},
        {{1, 0, 0, 1}, {1, 0, 0, 0}, {0, 0, 1, -1}, {-1, 1, 0, 0}, {0, 0, 0, 1}, {1, 0, 1, 0}, {0, 1, 0, 1}},
        {{1, 0, 0, 1, -1, 0, 1}, {0, 0, 1, 0, 1, 0, 0}, {0, 1, 0, 1, 0, 0, 0}, {1, -1, 1, 0, 0, 1, 0}}};
}

/// Calls `function<T, scheme>()`.
template <class Function>
void dispatch_scheme(Scalar type, Scheme scheme, const Function& function) {
    dispatch(type, [&]<class T>(T) {
        if (scheme == Scheme::plain) {
            function.template operator()<T, Scheme::plain>();
        } else {
            function.template operator()<T, Scheme::strassen>();
        }
    });
}

/// The power of two that brings a vector's norm to between half of `norm` and `norm`. It rounds no entry by
/// itself, so a product that floating point gets exactly stays exact.
__device__ inline double scale_to(double norm, double inverse_norm) {
    return __hiloint2double(__double2hiint(norm * inverse_norm) & 0x7FF00000, 0);
}

/// A sum of products of residues, as the residue nearest to zero.
__device__ inline int reduced(int sum, const Modulus& modulus) {
    return sum - static_cast<int>(modulus.value) * ((__mulhi(sum, modulus.fine_reciprocal) + 16) >> 5);
}

} // namespace tileinv::cuda
