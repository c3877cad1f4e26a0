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

template <class T>
struct MixLines {
    bool left;
    DeviceBlock<T> from;
    const Mix* mixes;
    DeviceBlock<T> to;

    __device__ void add(Entry<T>& sum, Entry<T> value, const Complex& weight) const {
        const Real<T> real = weight.real();
        sum.parts[0] += real * value.parts[0];
        if constexpr (is_complex_v<T>) {
            const Real<T> imaginary = left ? weight.imag() : -weight.imag();
            sum.parts[0] -= imaginary * value.parts[1];
            sum.parts[1] += real * value.parts[1] + imaginary * value.parts[0];
        }
    }

    __device__ void operator()(Index row, Index column) const {
        const Mix& mix = mixes[left ? row : column];
        const auto line = [&](int index) { return left ? from(index, column) : from(row, index); };
        if (mix.first == mix.second) {
            to(row, column) = line(mix.first);
            return;
        }
        Entry<T> sum{};
        add(sum, line(mix.first), mix.first_weight);
        add(sum, line(mix.second), mix.second_weight);
        to(row, column) = sum;
    }
};

template <class T>
struct FlagLarger {
    DeviceBlock<T> a;
    const double* limits;
    double* flag;
    __device__ void operator()(Index row, Index column) const {
        const Entry<T> value = a(row, column);
        for (const auto part : value.parts) {
            if (!(fabs(part) <= limits[column])) {
                *flag = 1;
            }
        }
    }
};

} // namespace

void mix_part(cudaStream_t stream, Side side, Block from, const Mix* mixes, Block to) {
    dispatch(to.type, [&]<class T>(T) {
        for_each_entry(stream, Part::all, to.rows, to.columns,
                       MixLines<T>{side == Side::left, from, mixes, to});
    });
}

void flag_larger(cudaStream_t stream, Block a, const double* limits, double* flag) {
    dispatch(a.type, [&]<class T>(T) {
        for_each_entry(stream, Part::all, a.rows, a.columns, FlagLarger<T>{a, limits, flag});
    });
}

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
