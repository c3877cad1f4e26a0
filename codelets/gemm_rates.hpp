#pragma once

#include "codelets/codelet.hpp"

namespace tileinv {

/// A device's measured rates for one scalar type, and what follows from them for a product.
struct GemmRates {
    double flops = 0;        ///< of its floating-point gemm, a second
    double int8_ops = 0;     ///< 0 if it has no INT8 gemm
    double memory_bytes = 0; ///< a second
    bool fused_int8 = false; ///< whether that gemm reduces its sums to residues itself

    Index int8_product_bytes() const { return fused_int8 ? 1 : 4; }
    double native_seconds(Index m, Index n, Index k, Scalar type) const {
        return product_flops(m, n, k) * flop_weight(type) / flops;
    }
};

/// A thread that copies to or from a GPU has two pinned buffers of this size.
constexpr Index staging_buffer_bytes = Index{5} << 18;
/// These nearly fill PCIe 5.
constexpr int most_staging_threads = 8;

/// How a GPU's flops were done.
struct GpuFlops {
    double int8 = 0;
    double skipped = 0;    ///< of products, whose terms were zero
    double products = 0;   ///< in floating point
    double triangular = 0; ///< likewise, in the libraries' other routines
    double moduli = 0;     ///< each INT8 flop times its product's moduli

    void add(const GpuFlops& other) {
        int8 += other.int8;
        skipped += other.skipped;
        products += other.products;
        triangular += other.triangular;
        moduli += other.moduli;
    }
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
    /// Scales, pivots, norms and small blocks on their way to or from the host.
    Index staging_bytes() const { return round_up(8 * height + 32 * width + 80 * alignment, alignment); }
    /// For cuSOLVER, row swaps, out-of-place trmm and the INT8 gemm, one at a time.
    Index spare_bytes() const {
        const Index solver = (Index{1} << 20) + height * std::min(width, leaf_width) / 64;
        return round_up(std::max({4 * workspace_bytes(), solver, int8_bytes}), alignment);
    }
    Index bytes() const { return workspace_bytes() + staging_bytes() + spare_bytes(); }
};

} // namespace tileinv
