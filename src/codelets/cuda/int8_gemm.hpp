#pragma once

#include "codelets/cuda/residue_product.hpp"
#include "codelets/cuda/stream.hpp"

namespace tileinv::cuda {

void multiply_residues(Stream& stream, const ResidueProduct& product);

/// c = alpha op(a) op(b) + beta c on INT8 tensor cores, in the stream's spare memory. Returns false, with c
/// untouched, if the operands' entries range too widely to match a floating-point gemm's accuracy.
bool int8_gemm(Stream& stream, double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c);

} // namespace tileinv::cuda
