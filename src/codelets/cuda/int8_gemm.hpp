#pragma once

#include "codelets/cuda/stream.hpp"

namespace tileinv::cuda {

/// The deepest product whose residues' sums fit 32 bits with room to combine three.
constexpr Index deepest_int8_product = 16384;

/// One product of residues: c = aᵀ b, with both operands contiguous in k.
void multiply_residues(Stream& stream, Index m, Index n, Index k, const std::byte* a, const std::byte* b,
                       std::int32_t* c);

/// c = alpha op(a) op(b) + beta c on INT8 tensor cores, in the stream's spare memory. Returns false, with c
/// untouched, if the operands' entries range too widely to match a floating-point gemm's accuracy.
bool int8_gemm(Stream& stream, double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c);

} // namespace tileinv::cuda
