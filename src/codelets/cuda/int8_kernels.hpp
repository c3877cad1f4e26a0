// The kernels around cuBLAS's INT8 gemm.
#pragma once

#include "codelets/cuda/moduli.hpp"
#include "tiles/block.hpp"

#include <cuda_runtime.h>

namespace tileinv::cuda {

/// The rows of a product's left operand, or the columns of its right one.
struct Vectors {
    Block block;
    bool are_columns;
    bool conjugated;
    double* norms; ///< one for each vector, on the device

    Index count() const { return are_columns ? block.columns : block.rows; }
    Index depth() const { return are_columns ? block.rows : block.columns; }
    Vectors some(Span span) const {
        return {are_columns ? block.columns_in(span) : block.rows_in(span), are_columns, conjugated,
                norms + span.begin};
    }

    /// Residues lie in planes of padded_count() vectors of padded_depth() bytes.
    Index padded_count() const { return round_up(count(), 32); }
    Index padded_depth() const { return round_up(depth(), 128); }
    Index plane_bytes() const { return padded_count() * padded_depth(); }
};

/// Spreads count in these steps a bit.
constexpr int spread_steps = 64;

/// Finds the vectors' norms, and raises `*spread` to the largest log2 of a nonzero vector's root mean square
/// over its geometric mean.
void measure(cudaStream_t stream, const Vectors& vectors, int* spread);

/// A plane for each modulus; for complex types three, of the real parts, the imaginary ones and their sum.
void to_residues(cudaStream_t stream, const Vectors& vectors, const Moduli& moduli, std::byte* planes);

/// c = alpha (the product that the planes of `products` are residues of) + beta c
void rebuild(cudaStream_t stream, const std::int32_t* products, const Vectors& rows, const Vectors& columns,
             const Moduli& moduli, double alpha, double beta, Block c);

} // namespace tileinv::cuda
