#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/kernels.hpp"
#include "codelets/cuda/number.cuh"

namespace tileinv::cuda {

namespace {

constexpr int block_threads = 128;

/// Each thread solves for one row, in its registers. A triangle that acts as a lower one is taken in reverse.
template <class T>
__global__ __launch_bounds__(block_threads) void solve_kernel(Triangular t, Block b) {
    constexpr int width = narrow_solve_width(scalar_of<T>());
    __shared__ Number<T> upper[width][width]; // with minus the diagonal's reciprocals
    const int n = t.block.rows;
    const bool transposed = t.op != Op::none;
    const bool reversed = (t.part == Part::upper) == transposed;
    const auto place = [&](int index) { return reversed ? n - 1 - index : index; };
    const auto* triangle = reinterpret_cast<const Number<T>*>(t.block.data);
    for (int index = threadIdx.x; index < width * width; index += block_threads) {
        const int i = transposed ? index / width : index % width;
        const int j = transposed ? index % width : index / width;
        Number<T> value = i == j ? 1 : 0;
        if (j < n && (i < j || (i == j && t.part != Part::strictly_lower))) {
            value = triangle[place(index % width) + place(index / width) * t.block.stride];
        }
        value = conjugated_if<T>(t.op == Op::adjoint, value);
        upper[i][j] = i == j ? Real<T>{-1} / value : value;
    }
    __syncthreads();
    const Index row = Index{blockIdx.x} * block_threads + threadIdx.x;
    if (row >= b.rows) {
        return;
    }
    Number<T>* const values = reinterpret_cast<Number<T>*>(b.data) + row;
    Number<T> x[width];
#pragma unroll
    for (int j = 0; j < width; ++j) {
        x[j] = j < n ? values[place(j) * b.stride] : 0;
    }
#pragma unroll
    for (int i = 0; i < width; ++i) {
        x[i] = minus_product<T>(0, x[i], upper[i][i]);
        if (i < n) {
            values[place(i) * b.stride] = x[i];
        }
#pragma unroll
        for (int j = i + 1; j < width; ++j) {
            x[j] = minus_product<T>(x[j], x[i], upper[i][j]);
        }
    }
}

} // namespace

void narrow_solve(cudaStream_t stream, Triangular t, Block b) {
    dispatch(b.type, [&]<class T>(T) {
        solve_kernel<T><<<ceil_div(b.rows, block_threads), block_threads, 0, stream>>>(t, b);
    });
    check(cudaGetLastError(), "solve with a triangle");
}

} // namespace tileinv::cuda
