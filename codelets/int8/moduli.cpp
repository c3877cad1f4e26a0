#include "codelets/int8/moduli.hpp"

#include <cmath>
#include <span>
#include <vector>

namespace tileinv {

namespace {

// Each list is pairwise coprime. -1 is a square modulo each of the second.
constexpr std::array<std::uint32_t, most_moduli(Scalar::float64)> real_moduli{
    256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193};
constexpr std::array<std::uint32_t, most_moduli(Scalar::complex128)> complex_moduli{
    241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101, 97, 89};

std::uint32_t square_root_of_minus_one(std::uint32_t p) {
    std::uint32_t root = 1;
    while (root * root % p != p - 1) {
        ++root;
    }
    return root;
}

Modulus::Weights weights_for(std::uint32_t factor, std::uint32_t p) {
    const auto weight = [&](int shift) { return (std::uint64_t{1} << shift) % p * factor % p; };
    std::uint64_t bytes = 0;
    for (int shift = 0; shift < 64; shift += 8) {
        bytes |= weight(shift) << shift;
    }
    return {static_cast<std::uint32_t>(bytes), static_cast<std::uint32_t>(bytes >> 32),
            static_cast<std::uint32_t>(p - weight(63))};
}

/// (divisor⁻¹ mod p) / p
Modulus::Fraction fraction_for(std::uint32_t divisor, std::uint32_t p) {
    constexpr int low_bits = Modulus::Fraction::low_bits;
    std::uint32_t inverse = 1;
    while (divisor * inverse % p != 1) {
        ++inverse;
    }
    const __uint128_t fraction = ((__uint128_t{inverse} << (64 + low_bits)) + p / 2) / p;
    return {static_cast<std::uint64_t>(fraction >> low_bits),
            static_cast<std::int32_t>(fraction & ((1U << low_bits) - 1))};
}

Moduli make_moduli(std::span<const std::uint32_t> values, bool complex) {
    __int128_t exact = 1;
    for (const std::uint32_t p : values) {
        exact *= p;
    }
    Moduli moduli{.product = static_cast<double>(exact)};
    moduli.product_error = static_cast<double>(exact - static_cast<__int128_t>(moduli.product));
    moduli.norm = 0.999 * std::sqrt(moduli.product / 2);
    for (const std::uint32_t p : values) {
        const auto others = static_cast<std::uint32_t>(exact / p % p);
        Modulus& modulus = moduli.each.at(moduli.count++);
        modulus = {p,
                   static_cast<std::uint32_t>(((std::uint64_t{1} << 32) + p - 1) / p),
                   static_cast<std::int32_t>(((std::uint64_t{1} << 37) + p / 2) / p),
                   {weights_for(1, p)},
                   {fraction_for(complex ? 2 * others : others, p)}};
        // The two real products add up to 2 re, and differ by 2 s im.
        if (complex) {
            const std::uint32_t root = square_root_of_minus_one(p);
            modulus.weights[1] = weights_for(root, p);
            modulus.fractions[1] = fraction_for(2 * root * others, p);
        }
    }
    return moduli;
}

std::vector<Moduli> make_all(std::span<const std::uint32_t> values, bool complex) {
    std::vector<Moduli> all;
    while (all.size() < values.size()) {
        all.push_back(make_moduli(values.first(all.size() + 1), complex));
    }
    return all;
}

} // namespace

const Moduli& Moduli::first(int count, Scalar type) {
    static const std::array all{make_all(real_moduli, false), make_all(complex_moduli, true)};
    return all.at(is_complex(type) ? 1 : 0).at(count - 1);
}

} // namespace tileinv
