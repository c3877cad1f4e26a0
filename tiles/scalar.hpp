#pragma once

#include <tileinv/errors.hpp>
#include <tileinv/report.hpp>
#include <tileinv/views.hpp>

#include <complex>
#include <cstdint>
#include <utility>

namespace tileinv {

using Index = std::int64_t;
using Complex = std::complex<double>;

constexpr bool is_complex(Scalar type) { return type == Scalar::complex64 || type == Scalar::complex128; }
constexpr bool is_single(Scalar type) { return type == Scalar::float32 || type == Scalar::complex64; }
constexpr Index parts_of(Scalar type) { return is_complex(type) ? 2 : 1; }
constexpr Index size_of(Scalar type) { return (is_single(type) ? 4 : 8) * parts_of(type); }
constexpr double unit_roundoff(Scalar type) { return is_single(type) ? 0x1p-24 : 0x1p-53; }
/// Real flops in one flop of this type.
constexpr double flop_weight(Scalar type) { return is_complex(type) ? 4 : 1; }

constexpr Scalar scalar_with(bool complex, bool single) {
    if (complex) {
        return single ? Scalar::complex64 : Scalar::complex128;
    }
    return single ? Scalar::float32 : Scalar::float64;
}

template <class T>
constexpr bool is_complex_v = is_complex(scalar_of<T>());

template <class T>
using Real = decltype(std::real(T{}));

/// The integer that holds the bits of a real number.
template <class R>
using Bits = std::conditional_t<sizeof(R) == 4, std::int32_t, std::int64_t>;

/// T in double precision.
template <class T>
using Wide = std::conditional_t<is_complex_v<T>, Complex, double>;

/// Calls `function` with a value of the C++ type that `type` names.
template <class Function>
decltype(auto) dispatch(Scalar type, Function&& function) {
    switch (type) {
    case Scalar::float32: return function(float{});
    case Scalar::float64: return function(double{});
    case Scalar::complex64: return function(std::complex<float>{});
    default: return function(Complex{});
    }
}

template <class To, class From>
To convert(From value) {
    if constexpr (is_complex_v<To>) {
        return To(static_cast<Real<To>>(std::real(value)), static_cast<Real<To>>(std::imag(value)));
    } else {
        return static_cast<To>(std::real(value));
    }
}

template <class T>
T conjugate(T value) {
    if constexpr (is_complex_v<T>) {
        return std::conj(value);
    } else {
        return value;
    }
}

/// A product without std::complex's recovery of infinities, which keeps loops from being vectorised.
template <class T>
T times(T a, T b) {
    if constexpr (is_complex_v<T>) {
        return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
    } else {
        return a * b;
    }
}

/// LAPACK's cheap stand-in for the modulus.
template <class T>
Real<T> magnitude(T value) {
    return std::abs(std::real(value)) + std::abs(std::imag(value));
}

/// From the magnitudes of two parts: 0.96 of the larger and 0.398 of the other is within 4%, with no branch.
constexpr double rough_modulus(double one, double other) {
    return 0.679 * one + 0.679 * other + 0.281 * __builtin_fabs(one - other);
}

/// The NaN that stands for a value that a file marks as missing. It survives conversion to float.
double missing_value();
bool is_missing(double value);

constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

/// SplitMix64's output for a counter: a random number that needs no state.
constexpr std::uint64_t mix(std::uint64_t counter) {
    std::uint64_t bits = (counter + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
}

/// Uniform in (-0.5, 0.5).
constexpr double centred_uniform(std::uint64_t counter) {
    return (static_cast<double>(static_cast<Index>(mix(counter) >> 12)) + 0.5) * 0x1p-52 - 0.5;
}

} // namespace tileinv

// Compiles a hot loop once for each x86-64 vector width; the loader picks the CPU's.
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define TILEINV_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define TILEINV_VECTORIZED
#endif
