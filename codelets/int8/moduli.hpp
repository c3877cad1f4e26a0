// The constants of the Ozaki scheme II: exact integer products from their residues.
#pragma once

#include "tiles/scalar.hpp"

#include <array>

namespace tileinv {

/// With one more, scaled entries would not fit 64-bit integers.
constexpr int most_moduli(Scalar type) { return is_complex(type) ? 17 : 16; }
/// The fewest that match a floating-point gemm on evenly sized entries.
constexpr int usual_moduli(Scalar type) { return is_single(type) ? 7 : is_complex(type) ? 15 : 14; }

/// A complex modulus has a square root s of -1. The residues of re + s im, and of re - s im, then multiply as
/// real numbers do, so a complex product takes two real ones.
struct Modulus {
    /// Turns the bytes of an integer that has 2⁶³ added into a small number with the residue of some multiple
    /// of that integer.
    struct Weights {
        std::uint32_t low; ///< for the four low bytes
        std::uint32_t high;
        std::uint32_t bias; ///< takes the 2⁶³ away
    };
    /// What a residue adds to the result over P, modulo 1.
    struct Fraction {
        static constexpr int low_bits = 28;
        std::uint64_t high; ///< its first 64 bits
        std::int32_t low;
    };

    std::uint32_t value;
    std::uint32_t reciprocal;     ///< 2³² / value, rounded up
    std::int32_t fine_reciprocal; ///< 2³⁷ / value, rounded
    /// These are for the real part and the imaginary one.
    std::array<Weights, 2> weights;
    std::array<Fraction, 2> fractions;
};

/// The first few moduli for a type.
struct Moduli {
    int count = 0;
    /// Their product P, and what rounding it to a double lost.
    double product = 1;
    double product_error = 0;
    /// Vectors of at most this 2-norm have products under P / 2.
    double norm = 0;
    std::array<Modulus, most_moduli(Scalar::complex128)> each{};

    static const Moduli& first(int count, Scalar type);
};

} // namespace tileinv
