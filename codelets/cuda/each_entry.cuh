#pragma once

#include "codelets/blas.hpp"
#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"

namespace tileinv::cuda {

constexpr int entry_threads = 256;

template <class Body>
__global__ void each_entry(Part part, Index rows, Index columns, Body body) {
    const Index row = Index{blockIdx.x} * entry_threads + threadIdx.x;
    for (Index column = blockIdx.y; column < columns; column += gridDim.y) {
        const Span inside = rows_of(part, rows, column);
        if (inside.begin <= row && row < inside.end) {
            body(row, column);
        }
    }
}

/// Queues `body(row, column)` for each entry in a part of a block.
template <class Body>
void for_each_entry(cudaStream_t stream, Part part, Index rows, Index columns, Body body) {
    constexpr int columns_a_thread = 4;
    if (rows == 0 || columns == 0) {
        return;
    }
    const dim3 grid(ceil_div(rows, entry_threads),
                    std::min<Index>(ceil_div(columns, columns_a_thread), 65535));
    each_entry<<<grid, entry_threads, 0, stream>>>(part, rows, columns, body);
    check(cudaGetLastError(), "launch a kernel");
}

} // namespace tileinv::cuda
