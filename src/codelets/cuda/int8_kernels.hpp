// The kernels around the products of residues.
#pragma once

#include "codelets/cuda/residue_product.hpp"
#include "tiles/block.hpp"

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
};

/// Spreads count in these steps a bit.
constexpr int spread_steps = 64;

/// Finds the vectors' norms, and raises `*spread` to the largest log2 of a nonzero vector's root mean square
/// over its geometric mean.
void measure(cudaStream_t stream, const Vectors& vectors, int* spread);

/// Fills one operand of `product`: a plane for each modulus and each of the scheme's terms.
void to_residues(cudaStream_t stream, const Vectors& vectors, Side side, const ResidueProduct& product);

/// c = alpha (what the products are residues of) + beta c
void rebuild(cudaStream_t stream, const ResidueProduct& product, const Vectors& rows, const Vectors& columns,
             double alpha, double beta, Block c);

} // namespace tileinv::cuda
