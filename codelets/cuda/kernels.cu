#include "codelets/cuda/kernels.hpp"

#include "codelets/cuda/each_entry.cuh"

namespace tileinv::cuda {

namespace {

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
        for_each_entry(stream, part, to.rows, to.columns, Copy<T>{from, nullptr, to, nullptr});
    });
}

void fill_part(cudaStream_t stream, Part part, Block a, double diagonal) {
    dispatch(a.type, [&]<class T>(T) {
        for_each_entry(stream, part, a.rows, a.columns, Fill<T>{a, diagonal});
    });
}

void scale_part(cudaStream_t stream, Part part, Block a, const double* rows, const double* columns) {
    dispatch(a.type, [&]<class T>(T) {
        for_each_entry(stream, part, a.rows, a.columns, Scale<T>{a, rows, columns});
    });
}

void move_rows(cudaStream_t stream, Index count, Block from, const int* from_rows, Block to,
               const int* to_rows) {
    dispatch(to.type, [&]<class T>(T) {
        for_each_entry(stream, Part::all, count, to.columns, Copy<T>{from, from_rows, to, to_rows});
    });
}

} // namespace tileinv::cuda
