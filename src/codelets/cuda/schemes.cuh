#pragma once

#include "codelets/int8_plan.hpp"

namespace tileinv::cuda {

/// A scheme's terms are products of signed sums of the operands' parts, and the result's parts are signed
/// sums of the terms. Parts are the real and imaginary ones, or quadrants: 2 x the half of the vectors (for
/// the result, of its rows) + the other half.
struct Signs {
    int parts;
    int left[7][4];
    int right[7][4];
    int result[4][7];
};

constexpr Signs signs_of(Scheme scheme) {
    switch (scheme) {
    case Scheme::real: return {1, {{1}}, {{1}}, {{1}}};
    case Scheme::complex:
        return {2, {{1, 0}, {0, 1}, {1, 1}}, {{1, 0}, {0, 1}, {1, 1}}, {{1, -1, 0}, {-1, -1, 1}}};
    default:
        return {
            4,
            {{1, 0, 0, 1},
             {0, 0, 1, 1},
             {1, 0, 0, 0},
             {0, 0, 0, 1},
             {1, 1, 0, 0},
             {-1, 0, 1, 0},
             {0, 1, 0, -1}},
            {{1, 0, 0, 1},
             {1, 0, 0, 0},
             {0, 0, 1, -1},
             {-1, 1, 0, 0},
             {0, 0, 0, 1},
             {1, 0, 1, 0},
             {0, 1, 0, 1}},
            {{1, 0, 0, 1, -1, 0, 1}, {0, 0, 1, 0, 1, 0, 0}, {0, 1, 0, 1, 0, 0, 0}, {1, -1, 1, 0, 0, 1, 0}}};
    }
}

/// Calls `function<T, scheme>()`.
template <class Function>
void dispatch_scheme(Scalar type, Scheme scheme, const Function& function) {
    dispatch(type, [&]<class T>(T) {
        if constexpr (is_complex_v<T>) {
            function.template operator()<T, Scheme::complex>();
        } else if (scheme == Scheme::real) {
            function.template operator()<T, Scheme::real>();
        } else {
            function.template operator()<T, Scheme::strassen>();
        }
    });
}

} // namespace tileinv::cuda
