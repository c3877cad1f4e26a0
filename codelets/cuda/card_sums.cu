#include "codelets/cuda/card_passes.hpp"
#include "codelets/cuda/each_entry.cuh"

namespace tileinv::cuda {

namespace {

constexpr int warp = 32;
constexpr int block_threads = 128;
constexpr int planes = 10;
/// Threads that keep a large card's memory busy.
constexpr Index busy_threads = 1 << 17;

/// The larger of two magnitudes. Comparing bits lets NaN count as the largest.
__device__ double larger(double a, double b) {
    return __longlong_as_double(max(__double_as_longlong(a), __double_as_longlong(b)));
}

__device__ double magnitude_of(double value) {
    return __longlong_as_double(__double_as_longlong(value) & 0x7FFF'FFFF'FFFF'FFFF);
}

template <class Combine>
__device__ double over_warp(double value, Combine combine) {
    for (int distance = warp / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(~0U, value, distance));
    }
    return value;
}

__device__ double sum_over_warp(double value) {
    return over_warp(value, [](double a, double b) { return a + b; });
}

/// Adds (real + i imaginary) times a row of probes, which are four complex numbers if T is complex.
template <class T>
__device__ void add_times_probes(double* sums, double real, double imaginary, const Probes& probes) {
#pragma unroll
    for (int p = 0; p < 8; ++p) {
        sums[p] += real * probes[p];
        if constexpr (is_complex_v<T>) {
            sums[p] += imaginary * (p % 2 == 0 ? -probes[p ^ 1] : probes[p ^ 1]);
        }
    }
}

template <class T>
__device__ double imaginary_of(Entry<T> value) {
    return is_complex_v<T> ? value.parts[Entry<T>::count - 1] : 0;
}

__device__ Index column_of_warp() { return (Index{blockIdx.x} * block_threads + threadIdx.x) / warp; }

template <class T>
__global__ void measure_kernel(DeviceBlock<T> a, Index rows, Index columns, std::optional<Triangle> only,
                               Index first, Card::ColumnSize* sizes) {
    const Index column = column_of_warp();
    if (column >= columns) {
        return;
    }
    const Span inside = rows_in_triangle(only, rows, first + column);
    double largest = 0;
    double squares = 0;
#pragma unroll 8
    for (Index row = inside.begin + threadIdx.x % warp; row < inside.end; row += warp) {
        const Entry<T> value = a(row, column);
        for (const double part : value.parts) {
            largest = larger(largest, magnitude_of(part));
            squares += part * part;
        }
    }
    const Card::ColumnSize size{over_warp(largest, larger), sum_over_warp(squares)};
    if (threadIdx.x % warp == 0) {
        sizes[column] = size;
    }
}

template <class T>
__global__ void column_sums_kernel(DeviceBlock<T> a, Index rows, Index columns, const double* weights,
                                   const Probes* probes, Probes* results) {
    const Index column = column_of_warp();
    if (column >= columns) {
        return;
    }
    const double weight = weights[column];
    double sums[8] = {};
#pragma unroll 2
    for (Index row = threadIdx.x % warp; row < rows; row += warp) {
        const Entry<T> value = a(row, column);
        add_times_probes<T>(sums, value.parts[0] * weight, -imaginary_of(value) * weight, probes[row]);
    }
#pragma unroll
    for (int p = 0; p < 8; ++p) {
        const double sum = sum_over_warp(sums[p]);
        if (threadIdx.x % warp == 0) {
            results[column][p] = sum;
        }
    }
}

/// Each thread sums one row over a share of the columns, into that share's planes.
template <class T>
__global__ void row_sums_kernel(DeviceBlock<T> a, Index rows, Index columns,
                                const Card::ColumnWeights* __restrict__ weights, double* shares) {
    const Index row = Index{blockIdx.x} * block_threads + threadIdx.x;
    if (row >= rows) {
        return;
    }
    double sums[planes] = {};
    const Index end = columns * (blockIdx.y + 1) / gridDim.y;
#pragma unroll 4
    for (Index column = columns * blockIdx.y / gridDim.y; column < end; ++column) {
        const Entry<T> value = a(row, column);
        const Card::ColumnWeights& own = weights[column];
        const double real = value.parts[0] * own.weight;
        const double imaginary = imaginary_of(value) * own.weight;
        add_times_probes<T>(sums, real, imaginary, own.probes);
        const double size = is_complex_v<T> ? rough_modulus(fabs(real), fabs(imaginary)) : fabs(real);
        sums[8] += size;
        sums[9] = fmax(sums[9], size * own.largest_weight);
    }
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) {
        shares[(blockIdx.y * planes + plane) * rows + row] = sums[plane];
    }
}

/// Into the first share, in a fixed order, so that every run finds the same sums.
struct CombineShares {
    double* shares;
    Index rows;
    Index count;
    __device__ void operator()(Index row, Index plane) const {
        double& all = shares[plane * rows + row];
        for (Index share = 1; share < count; ++share) {
            const double value = shares[(share * planes + plane) * rows + row];
            all = plane == planes - 1 ? fmax(all, value) : all + value;
        }
    }
};

unsigned blocks_for_columns(Block columns) { return ceil_div(columns.columns * warp, block_threads); }

} // namespace

std::vector<Card::ColumnSize> measure_columns(const PassStream& stream, Block columns,
                                              std::optional<Triangle> only, Index first) {
    const DeviceList<Card::ColumnSize> sizes(stream, columns.columns);
    dispatch(columns.type, [&]<class T>(T) {
        measure_kernel<T><<<blocks_for_columns(columns), block_threads, 0, stream>>>(
            columns, columns.rows, columns.columns, only, first, sizes.data());
    });
    return sizes.fetch(columns.columns);
}

std::vector<double> sum_rows(const PassStream& stream, Block columns,
                             std::span<const Card::ColumnWeights> weights) {
    const Index count =
        std::min({ceil_div(busy_threads, columns.rows), ceil_div(columns.columns, 32), Index{64}});
    const DeviceList<Card::ColumnWeights> own_weights(stream, weights);
    const DeviceList<double> shares(stream, count * planes * columns.rows);
    dispatch(columns.type, [&]<class T>(T) {
        row_sums_kernel<T><<<dim3(ceil_div(columns.rows, block_threads), count), block_threads, 0, stream>>>(
            columns, columns.rows, columns.columns, own_weights.data(), shares.data());
    });
    for_each_entry(stream, Part::all, columns.rows, planes,
                   CombineShares{shares.data(), columns.rows, count});
    return shares.fetch(planes * columns.rows);
}

std::vector<Probes> sum_columns(const PassStream& stream, Block columns, std::span<const double> weights,
                                std::span<const Probes> probes) {
    const DeviceList<double> own_weights(stream, weights);
    const DeviceList<Probes> own_probes(stream, probes);
    const DeviceList<Probes> sums(stream, columns.columns);
    dispatch(columns.type, [&]<class T>(T) {
        column_sums_kernel<T><<<blocks_for_columns(columns), block_threads, 0, stream>>>(
            columns, columns.rows, columns.columns, own_weights.data(), own_probes.data(), sums.data());
    });
    return sums.fetch(columns.columns);
}

} // namespace tileinv::cuda
