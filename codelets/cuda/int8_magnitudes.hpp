#pragma once

#include "codelets/cuda/int8_kernels.hpp"
#include "codelets/cuda/stream.hpp"

namespace tileinv::cuda {

/// The largest ‖row‖ ‖column‖ / (|row|·|column| + |beta c / alpha|) over a product's entries that have a
/// nonzero term, from a half-precision product of the magnitudes. It stops early once no moduli could meet
/// it. `memory` has room for residues in blocks of `block`.
double entrywise_demand(Stream& stream, const Product& product, const Vectors& rows, const Vectors& columns,
                        ProductShape block, std::byte* memory);

} // namespace tileinv::cuda
