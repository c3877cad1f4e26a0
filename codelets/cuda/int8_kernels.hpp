// The kernels around the products of residues.
#pragma once

#include "codelets/cuda/residue_product.hpp"
#include "tiles/block.hpp"

namespace tileinv::cuda {

/// The rows of a product's left operand, or the columns of its right one. The pointers are the device's.
struct Vectors {
    Block block;
    bool are_columns;
    bool conjugated;
    double* inverse_norms;           ///< one for each vector, with its weights; 0 for a zero one
    const double* weights = nullptr; ///< optional, for each position in a vector

    Index count() const { return are_columns ? block.columns : block.rows; }
    Index depth() const { return are_columns ? block.rows : block.columns; }
    Vectors some(Span span) const {
        return {are_columns ? block.columns_in(span) : block.rows_in(span), are_columns, conjugated,
                inverse_norms + span.begin, weights};
    }
};

enum class Summand { square, magnitude };

/// Adds to a sum for each vector, and to one for each position unless `by_position` is null. Only zeros have
/// a square of zero: one that would underflow counts as a little more.
void add_line_sums(cudaStream_t stream, Summand summand, const Vectors& vectors, double* by_vector,
                   double* by_position);
/// Turns sums of squares into Vectors::inverse_norms.
void invert_norms(cudaStream_t stream, double* squares, Index count);

/// Fills one operand of `product`: a plane for each modulus, each real product and each of the scheme's
/// terms.
void to_residues(cudaStream_t stream, const Vectors& vectors, Side side, const ResidueProduct& product);

/// c = alpha (what the products are residues of) + beta c
void rebuild(cudaStream_t stream, const ResidueProduct& product, const Vectors& rows, const Vectors& columns,
             double alpha, double beta, Block c);

} // namespace tileinv::cuda
