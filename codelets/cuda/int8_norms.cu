// Measuring a product's operands.
#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"
#include "codelets/cuda/int8_kernels.hpp"

namespace tileinv::cuda {

namespace {

constexpr int warp = 32;
constexpr int block_warps = 4;
constexpr int rows_a_lane = 8;
/// Keeps the product of two norms, over P, from underflowing.
constexpr double smallest_square = 1e-260;

/// The sums of a block's rows or of its columns, and the weights of those lines. Either may be null.
struct Lines {
    double* sums;
    const double* weights;

    __device__ double weight(Index line) const { return weights != nullptr ? weights[line] : 1; }
    __device__ void add(Index line, double sum) const {
        if (sums != nullptr && sum != 0) {
            atomicAdd(sums + line, sum);
        }
    }
};

template <Summand summand, class T>
__device__ double summand_of(Entry<T> entry, double weight) {
    double square = 0;
    bool nonzero = false;
#pragma unroll
    for (const double part : entry.parts) {
        square = fma(part * weight, part * weight, square);
        nonzero |= part != 0;
    }
    if constexpr (summand == Summand::magnitude) {
        return is_complex_v<T> ? sqrt(square) : fabs(entry.parts[0] * weight);
    } else {
        return nonzero && weight != 0 ? square + smallest_square : square;
    }
}

/// A warp sums 256 rows of 32 columns.
template <class T, Summand summand>
__global__ __launch_bounds__(block_warps* warp) void line_sums_kernel(DeviceBlock<T> block, Index rows,
                                                                      Index columns, Lines of_rows,
                                                                      Lines of_columns) {
    const int lane = threadIdx.x % warp;
    const Index first_row =
        (Index{blockIdx.x} * block_warps + threadIdx.x / warp) * rows_a_lane * warp + lane;
    const Index first_column = Index{blockIdx.y} * warp;
    if (first_row - lane >= rows) {
        return;
    }
    double row_sums[rows_a_lane]{};
    double row_weights[rows_a_lane];
#pragma unroll
    for (int i = 0; i < rows_a_lane; ++i) {
        row_weights[i] = of_rows.weight(min(first_row + i * warp, rows - 1));
    }
    double own_column = 0;
    const int count = min(Index{warp}, columns - first_column);
#pragma unroll 2
    for (int j = 0; j < count; ++j) {
        Entry<T> entries[rows_a_lane];
#pragma unroll
        for (int i = 0; i < rows_a_lane; ++i) {
            entries[i] =
                first_row + i * warp < rows ? block(first_row + i * warp, first_column + j) : Entry<T>{};
        }
        const double column_weight = of_columns.weight(first_column + j);
        double sum = 0;
#pragma unroll
        for (int i = 0; i < rows_a_lane; ++i) {
            const double term = summand_of<summand>(entries[i], row_weights[i] * column_weight);
            row_sums[i] += term;
            sum += term;
        }
#pragma unroll
        for (int other = 1; other < warp; other *= 2) {
            sum += __shfl_xor_sync(~0U, sum, other);
        }
        own_column = j == lane ? sum : own_column;
    }
    // Lines beyond the block have sums of zero, which are not added.
    of_columns.add(first_column + lane, own_column);
#pragma unroll
    for (int i = 0; i < rows_a_lane; ++i) {
        if (first_row + i * warp < rows) {
            of_rows.add(first_row + i * warp, row_sums[i]);
        }
    }
}

__global__ void invert_norms_kernel(double* squares, Index count) {
    if (const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count && squares[i] != 0) {
        squares[i] = rsqrt(squares[i]);
    }
}

} // namespace

void add_line_sums(cudaStream_t stream, Summand summand, const Vectors& vectors, double* by_vector,
                   double* by_position) {
    const Block block = vectors.block;
    const Lines own{by_vector, nullptr};
    const Lines across{by_position, vectors.weights};
    const dim3 grid(ceil_div(block.rows, block_warps * rows_a_lane * warp), ceil_div(block.columns, warp));
    dispatch(block.type, [&]<class T>(T) {
        const auto kernel = summand == Summand::square ? line_sums_kernel<T, Summand::square>
                                                       : line_sums_kernel<T, Summand::magnitude>;
        kernel<<<grid, block_warps * warp, 0, stream>>>(block, block.rows, block.columns,
                                                        vectors.are_columns ? across : own,
                                                        vectors.are_columns ? own : across);
    });
    check(cudaGetLastError(), "measure an operand");
}

void invert_norms(cudaStream_t stream, double* squares, Index count) {
    invert_norms_kernel<<<ceil_div(count, block_warps * warp), block_warps * warp, 0, stream>>>(squares,
                                                                                                count);
    check(cudaGetLastError(), "invert norms");
}

} // namespace tileinv::cuda
