// The element-wise kernels that cuBLAS lacks. Pointers are the device's, or mapped host memory.
#pragma once

#include "codelets/blas.hpp"

#include <cuda_runtime.h>

namespace tileinv::cuda {

void copy_part(cudaStream_t stream, Part part, Block from, Block to);
void fill_part(cudaStream_t stream, Part part, Block a, double diagonal);
void scale_part(cudaStream_t stream, Part part, Block a, const double* rows, const double* columns);
/// to[to_rows[i], :] = from[from_rows[i], :] for each i below `count`. A null list stands for i itself.
void move_rows(cudaStream_t stream, Index count, Block from, const int* from_rows, Block to,
               const int* to_rows);

/// Blas::mix, out of place.
void mix_part(cudaStream_t stream, Side side, Block from, const Mix* mixes, Block to);
/// Sets the flag to 1 if Blas::exceeds.
void flag_larger(cudaStream_t stream, Block a, const double* limits, double* flag);
/// Queues Card::transpose.
void start_transposing(cudaStream_t stream, Block from, Block to, Transposing how,
                       std::optional<Triangle> only);

constexpr Index few_columns_solve_rows = 256;
/// b = t⁻¹ b for up to that many rows, in one launch.
void few_columns_solve(cudaStream_t stream, Triangular t, Block b);

/// A row of this many entries fits a thread's registers.
constexpr Index narrow_solve_width(Scalar type) { return is_complex(type) ? 32 : 64; }
/// b = b t⁻¹ for such rows. cuBLAS's own kernel for this is several times slower than memory.
void narrow_solve(cudaStream_t stream, Triangular t, Block b);

} // namespace tileinv::cuda
