#pragma once

#include "codelets/int8/plan.hpp"

#include <cuda_runtime.h>

namespace tileinv::cuda {

constexpr Index no_diagonal = Index{1} << 40;

/// Planes of residues, one after another, and the place for their products.
///
/// For cuBLAS each vector is contiguous, and a product is a column-major matrix of 32-bit sums.
///
/// For the fused kernel a plane holds 128 bytes of each vector, then the next 128, and so on, with the
/// 16-byte pieces of such a line swizzled as the tensor cores read them. A product is a column-major matrix
/// of residues, in which each 64 rows are in the order of the tensor cores' registers: see
/// `first_row_of_word`.
struct ResidueProduct {
    ProductShape shape; ///< of each plane, padded
    Scalar type;
    Scheme scheme;
    int moduli;
    bool fused;
    std::byte* left;
    std::byte* right;
    std::byte* products;
    Index diagonal = no_diagonal; ///< only entries with column <= row + diagonal are wanted
    bool has_real_diagonal = false;

    int planes() const { return moduli * planes_a_modulus(scheme, type); }
};

/// For a block of a part of a product.
constexpr Index diagonal_of(Part part, Span rows, Span columns) {
    return part == Part::all ? no_diagonal : rows.begin - columns.begin;
}

/// The four bytes of a fused product's word hold this row of its column, and those 1, 8 and 9 after it.
constexpr Index first_row_of_word(Index word) { return word / 16 * 64 + word % 4 * 16 + word % 16 / 4 * 2; }

/// Whether the current device runs the fused kernel, which needs Hopper's instructions.
bool has_fused_product();
/// Multiplies all planes in one launch, and reduces each sum to a byte before it leaves the registers. That
/// moves a quarter of the bytes that cuBLAS's gemm does.
void multiply_fused(cudaStream_t stream, const ResidueProduct& product);

} // namespace tileinv::cuda
