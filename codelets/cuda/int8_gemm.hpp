#pragma once

#include "codelets/cuda/residue_product.hpp"
#include "codelets/cuda/stream.hpp"

namespace tileinv::cuda {

void multiply_residues(Stream& stream, const ResidueProduct& product);

/// Skips what is zero of a product, and runs the rest on INT8 tensor cores in the stream's spare memory, if
/// that meets the tolerance and pays. Adds both to `flops`, and returns what is left for floating point.
std::optional<Product> int8_gemm(Stream& stream, const Product& product, const Tolerance& tolerance,
                                 GpuFlops& flops);

} // namespace tileinv::cuda
