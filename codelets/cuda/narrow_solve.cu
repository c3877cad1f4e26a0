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
    // All of a thread's loads are under way at once, since a small solve would mostly wait for them.
    constexpr int loads = width * width / block_threads;
    const auto place_in_upper = [&](int load) {
        const int index = threadIdx.x + load * block_threads;
        return transposed ? int2{index / width, index % width} : int2{index % width, index / width};
    };
    Number<T> loaded[loads];
#pragma unroll
    for (int load = 0; load < loads; ++load) {
        const auto [i, j] = place_in_upper(load);
        const bool is_stored = j < n && (i < j || (i == j && t.part != Part::strictly_lower));
        loaded[load] = is_stored
                           ? triangle[place(transposed ? j : i) + place(transposed ? i : j) * t.block.stride]
                           : Number<T>(i == j ? 1 : 0);
    }
#pragma unroll
    for (int load = 0; load < loads; ++load) {
        const auto [i, j] = place_in_upper(load);
        upper[i][j] = conjugated_if<T>(t.op == Op::adjoint, loaded[load]);
    }
    __syncthreads();
    if (const int i = threadIdx.x; i < width) {
        upper[i][i] = Real<T>{-1} / upper[i][i];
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
