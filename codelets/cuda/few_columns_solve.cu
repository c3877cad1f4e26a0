#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/kernels.hpp"
#include "codelets/cuda/number.cuh"

namespace tileinv::cuda {

namespace {

constexpr int warp = 32;

template <class T>
__device__ Number<T> from_lane(Number<T> value, int lane) {
    if constexpr (is_complex_v<T>) {
        return {__shfl_sync(~0U, value.real(), lane), __shfl_sync(~0U, value.imag(), lane)};
    } else {
        return __shfl_sync(~0U, value, lane);
    }
}

/// A block of threads solves for one column, and each thread for one row. A triangle that acts as an upper
/// one is taken in reverse.
template <class T>
__global__ __launch_bounds__(few_columns_solve_rows) void solve_kernel(Triangular t, Block b) {
    __shared__ Number<T> solved[few_columns_solve_rows];
    const int n = t.block.rows;
    const int row = threadIdx.x;
    const bool reversed = (t.part == Part::upper) == (t.op == Op::none);
    const auto place = [&](int index) { return reversed ? n - 1 - index : index; };
    const auto entry = [&](int column) {
        const Index across = t.op == Op::none ? t.block.stride : 1;
        const Index down = t.op == Op::none ? 1 : t.block.stride;
        return conjugated_if<T>(
            t.op == Op::adjoint,
            reinterpret_cast<const Number<T>*>(t.block.data)[place(row) * down + place(column) * across]);
    };
    Number<T>* const values = reinterpret_cast<Number<T>*>(b.data) + blockIdx.x * b.stride;
    Number<T> x = row < n ? values[place(row)] : 0;
    const Number<T> minus_reciprocal =
        row < n && t.part != Part::strictly_lower ? Real<T>{-1} / entry(row) : Real<T>{-1};
    for (int first = 0; first < n; first += warp) {
        Number<T> own[warp];
#pragma unroll
        for (int j = 0; j < warp; ++j) {
            own[j] = row < n && first + j < row ? entry(first + j) : 0;
        }
        if (row / warp == first / warp) {
#pragma unroll
            for (int j = 0; j < warp; ++j) {
                const Number<T> found = from_lane<T>(minus_product<T>(0, x, minus_reciprocal), j);
                x = row == first + j ? found : row > first + j ? minus_product<T>(x, own[j], found) : x;
            }
            solved[row] = x;
        }
        __syncthreads();
        if (row >= first + warp) {
#pragma unroll
            for (int j = 0; j < warp; ++j) {
                x = minus_product<T>(x, own[j], solved[first + j]);
            }
        }
    }
    if (row < n) {
        values[place(row)] = x;
    }
}

} // namespace

void few_columns_solve(cudaStream_t stream, Triangular t, Block b) {
    dispatch(b.type,
             [&]<class T>(T) { solve_kernel<T><<<b.columns, round_up(b.rows, warp), 0, stream>>>(t, b); });
    check(cudaGetLastError(), "solve with a triangle");
}

} // namespace tileinv::cuda
