// The constants of the Ozaki scheme II: exact integer products from their residues.
#pragma once

#include "codelets/int8_plan.hpp"

#include <array>
#include <cmath>
#include <cstdint>

namespace tileinv::cuda {

struct Modulus {
    std::uint32_t value;
    std::uint32_t reciprocal;     ///< 2³² / value, rounded up
    std::int32_t fine_reciprocal; ///< 2³⁸ / value, rounded
    std::uint32_t low_weights;    ///< 256ⁱ mod value for a word's four low bytes
    std::uint32_t high_weights;   ///< and for its four high ones
    std::uint32_t bias;           ///< takes away 2⁶³ and adds 128
    std::int32_t fraction_low;    ///< bits 65 to 92 of (P / value)⁻¹ mod value, over value
    std::uint64_t fraction_high;  ///< its first 64 bits
};

struct Moduli {
    static constexpr int low_bits = 28;
    int count;
    double product = 1; ///< P
    std::array<Modulus, most_moduli> each{};

    explicit Moduli(int count) : count(count) {
        constexpr std::array<std::uint32_t, most_moduli> coprime{256, 255, 253, 251, 247, 241, 239, 233,
                                                                 229, 227, 223, 217, 211, 199, 197, 193};
        __uint128_t exact = 1;
        for (int i = 0; i < count; ++i) {
            exact *= coprime.at(i);
        }
        product = static_cast<double>(exact);
        for (int i = 0; i < count; ++i) {
            const std::uint32_t p = coprime.at(i);
            std::uint32_t inverse = 1;
            while (exact / p % p * inverse % p != 1) {
                ++inverse;
            }
            std::uint64_t weights = 0;
            for (int shift = 0; shift < 64; shift += 8) {
                weights |= (std::uint64_t{1} << shift) % p << shift;
            }
            const __uint128_t fraction = ((__uint128_t{inverse} << (64 + low_bits)) + p / 2) / p;
            each.at(i) = {p,
                          static_cast<std::uint32_t>(((std::uint64_t{1} << 32) + p - 1) / p),
                          static_cast<std::int32_t>(((std::uint64_t{1} << 38) + p / 2) / p),
                          static_cast<std::uint32_t>(weights),
                          static_cast<std::uint32_t>(weights >> 32),
                          static_cast<std::uint32_t>(128 + p - (std::uint64_t{1} << 63) % p),
                          static_cast<std::int32_t>(fraction & ((1U << low_bits) - 1)),
                          static_cast<std::uint64_t>(fraction >> low_bits)};
        }
    }

    static const Moduli& first(int count) {
        static const std::vector<Moduli> all = [] {
            std::vector<Moduli> made;
            while (made.size() < most_moduli) {
                made.emplace_back(static_cast<int>(made.size()) + 1);
            }
            return made;
        }();
        return all.at(count - 1);
    }

    /// The 2-norm that rows and columns are scaled to, so that their products stay under P / 2.
    double norm() const { return 0.999 * std::sqrt(product / 2); }
};

} // namespace tileinv::cuda
