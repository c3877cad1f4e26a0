#pragma once

#include "tiles/scalar.hpp"

#include <cuda/std/complex>

namespace tileinv::cuda {

/// A T with arithmetic, for device code.
template <class T>
using Number = std::conditional_t<is_complex_v<T>, ::cuda::std::complex<Real<T>>, T>;

/// x - a b, without the recovery of infinities that a complex product has.
template <class T>
__device__ Number<T> minus_product(Number<T> x, Number<T> a, Number<T> b) {
    if constexpr (is_complex_v<T>) {
        return {x.real() - a.real() * b.real() + a.imag() * b.imag(),
                x.imag() - a.real() * b.imag() - a.imag() * b.real()};
    } else {
        return x - a * b;
    }
}

template <class T>
__device__ Number<T> conjugated_if(bool conjugated, Number<T> value) {
    if constexpr (is_complex_v<T>) {
        return conjugated ? conj(value) : value;
    } else {
        return value;
    }
}

} // namespace tileinv::cuda
