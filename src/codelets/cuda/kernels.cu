#include "codelets/cuda/kernels.hpp"

#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"

namespace tileinv::cuda {

namespace {

constexpr int block_threads = 256;
constexpr int columns_a_thread = 4;

template <class Body>
__global__ void each_entry(Part part, Index rows, Index columns, Body body) {
    const Index row = Index{blockIdx.x} * block_threads + threadIdx.x;
    for (Index column = blockIdx.y; column < columns; column += gridDim.y) {
        const Span inside = rows_of(part, rows, column);
        if (inside.begin <= row && row < inside.end) {
            body(row, column);
        }
    }
}

template <class Body>
void launch(cudaStream_t stream, Part part, Index rows, Index columns, Body body) {
    if (rows == 0 || columns == 0) {
        return;
    }
    const dim3 grid(ceil_div(rows, block_threads),
                    std::min<Index>(ceil_div(columns, columns_a_thread), 65535));
    each_entry<<<grid, block_threads, 0, stream>>>(part, rows, columns, body);
    check(cudaGetLastError(), "launch a kernel");
}

template <class T>
struct Copy {
    DeviceBlock<T> from;
    const int* from_rows;
    DeviceBlock<T> to;
    const int* to_rows;
    __device__ void operator()(Index row, Index column) const {
        to(to_rows != nullptr ? to_rows[row] : row, column) =
            from(from_rows != nullptr ? from_rows[row] : row, column);
    }
};

template <class T>
struct Fill {
    DeviceBlock<T> a;
    double diagonal;
    __device__ void operator()(Index row, Index column) const {
        Entry<T> value{};
        value.parts[0] = row == column ? diagonal : 0;
        a(row, column) = value;
    }
};

template <class T>
struct Scale {
    DeviceBlock<T> a;
    const double* rows;
    const double* columns;
    __device__ void operator()(Index row, Index column) const {
        Entry<T> value = a(row, column);
        for (auto& part : value.parts) {
            part = part * columns[column] * rows[row];
        }
        a(row, column) = value;
    }
};

} // namespace

void copy_part(cudaStream_t stream, Part part, Block from, Block to) {
    dispatch(to.type, [&]<class T>(T) {
        launch(stream, part, to.rows, to.columns, Copy<T>{from, nullptr, to, nullptr});
    });
}

void fill_part(cudaStream_t stream, Part part, Block a, double diagonal) {
    dispatch(a.type, [&]<class T>(T) { launch(stream, part, a.rows, a.columns, Fill<T>{a, diagonal}); });
}

void scale_part(cudaStream_t stream, Part part, Block a, const double* rows, const double* columns) {
    dispatch(a.type, [&]<class T>(T) {
        launch(stream, part, a.rows, a.columns, Scale<T>{a, rows, columns});
    });
}

void move_rows(cudaStream_t stream, Index count, Block from, const int* from_rows, Block to,
               const int* to_rows) {
    dispatch(to.type, [&]<class T>(T) {
        launch(stream, Part::all, count, to.columns, Copy<T>{from, from_rows, to, to_rows});
    });
}

} // namespace tileinv::cuda
