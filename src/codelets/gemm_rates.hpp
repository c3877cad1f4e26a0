#pragma once

#include "codelets/codelet.hpp"

namespace tileinv {

/// A device's measured rates for one scalar type, and what follows from them for a product.
struct GemmRates {
    double flops = 0;        ///< of its floating-point gemm, a second
    double int8_ops = 0;     ///< 0 if it has no INT8 gemm
    double memory_bytes = 0; ///< a second

    /// Moduli that well-scaled operands need, times the three real products of a complex one.
    static constexpr Index int8_planes(Scalar type) {
        return (is_single(type) ? 7 : 14) * (is_complex(type) ? 3 : 1);
    }

    double native_seconds(Index m, Index n, Index k, Scalar type) const {
        return product_flops(m, n, k) * flop_weight(type) / flops;
    }

    double int8_seconds(Index m, Index n, Index k, Scalar type) const {
        constexpr double seconds_a_launch = 6e-6;
        const Index planes = int8_planes(type);
        const Index converted = (m + n) * k * (2 * size_of(type) + planes);
        const Index rebuilt = m * n * (2 * size_of(type) + 4 * planes);
        return static_cast<double>(planes) * (product_flops(m, n, k) / int8_ops + 2 * seconds_a_launch) +
               static_cast<double>(converted + rebuilt) / memory_bytes;
    }

    bool int8_is_faster(Index m, Index n, Index k, Scalar type) const {
        return int8_ops > 0 && int8_seconds(m, n, k, type) < native_seconds(m, n, k, type);
    }
};

struct GemmFlops {
    double all = 0;
    double int8 = 0;
};

/// The memory that one GPU stream computes in, and how it multiplies.
struct StreamSetup {
    Index height = 0; ///< of the tiles
    Index width = 0;
    Scalar type = Scalar::float64;
    Gemm gemm = Gemm::native; ///< `automatic` takes the faster one for each product
    Index int8_bytes = 0;
    GemmRates rates;

    static constexpr Index alignment = 1024;
    Index workspace_bytes() const { return round_up(workspace_entries(width) * size_of(type), alignment); }
    /// Scales and pivots on their way to or from the host.
    Index staging_bytes() const { return round_up(8 * height + 32 * width + 16 * alignment, alignment); }
    /// For cuSOLVER, row swaps, out-of-place trmm and the INT8 gemm, one at a time.
    Index spare_bytes() const {
        const Index solver = (Index{1} << 20) + height * std::min(width, leaf_width) / 64;
        return round_up(std::max({4 * workspace_bytes(), solver, int8_bytes}), alignment);
    }
    Index bytes() const { return workspace_bytes() + staging_bytes() + spare_bytes(); }
};

} // namespace tileinv
