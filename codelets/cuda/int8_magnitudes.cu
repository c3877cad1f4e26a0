#include "codelets/cuda/int8_magnitudes.hpp"

#include "codelets/cuda/each_entry.cuh"
#include "codelets/int8/accuracy.hpp"

#include <cuda_fp16.h>

namespace tileinv::cuda {

namespace {

/// Vectors are scaled to this norm. Their nonzero entries are raised to the smallest normal half, so that
/// only an entry with no term at all comes out as zero. That is far too little to pass for accuracy.
constexpr double half_norm = 0x1p15;
constexpr float smallest_half = 0x1p-14F;

template <class T>
__device__ double modulus_of(Entry<T> entry) {
    if constexpr (is_complex_v<T>) {
        return hypot(double{entry.parts[0]}, double{entry.parts[1]});
    } else {
        return fabs(double{entry.parts[0]});
    }
}

template <class T>
struct ToHalves {
    DeviceBlock<T> from;
    Vectors vectors;
    __half* to;
    Index stride;

    __device__ void operator()(Index row, Index column) const {
        const double weight =
            vectors.weights != nullptr ? vectors.weights[vectors.are_columns ? row : column] : 1;
        const double modulus = modulus_of(from(row, column));
        const double scale = half_norm * vectors.inverse_norms[vectors.are_columns ? column : row];
        to[row + column * stride] = modulus == 0 || weight == 0
                                        ? 0.0F
                                        : fmaxf(static_cast<float>(modulus * weight * scale), smallest_half);
    }
};

template <class T>
struct RaiseDemand {
    DeviceBlock<float> sums;
    DeviceBlock<T> c;
    double c_weight;
    const double* of_rows;
    const double* of_columns;
    Index diagonal;
    float* demand;

    __device__ void operator()(Index row, Index column) const {
        const float sum = sums(row, column).parts[0] / static_cast<float>(half_norm * half_norm);
        // Most entries cannot raise it, whatever c holds.
        if (sum == 0 || column > row + diagonal || sum * *demand >= 1) {
            return;
        }
        const double kept =
            c_weight == 0 ? 0 : c_weight * modulus_of(c(row, column)) * of_rows[row] * of_columns[column];
        if (const float own = 1 / (sum + static_cast<float>(kept)); own > *demand) {
            atomicMax(reinterpret_cast<int*>(demand), __float_as_int(own));
        }
    }
};

/// Returns their stride.
Index to_halves(cudaStream_t stream, const Vectors& vectors, std::byte* to) {
    const Block block = vectors.block;
    const Index stride = round_up(block.rows, 16);
    dispatch(block.type, [&]<class T>(T) {
        for_each_entry(stream, Part::all, block.rows, block.columns,
                       ToHalves<T>{block, vectors, reinterpret_cast<__half*>(to), stride});
    });
    return stride;
}

} // namespace

double entrywise_demand(Stream& stream, const Product& product, const Vectors& rows, const Vectors& columns,
                        ProductShape block, std::byte* memory) {
    const Index vector_bytes = 2 * round_up(block.depth, plane_depth_unit);
    const Block demand = Block::packed(memory, 1, 1, Scalar::float32);
    std::byte* left = memory + StreamSetup::alignment;
    std::byte* right = left + block.rows * vector_bytes;
    const Block all_sums =
        Block::packed(right + block.columns * vector_bytes, block.rows, block.columns, Scalar::float32);
    check(cudaMemsetAsync(demand.data, 0, demand.bytes(), stream), "clear a sum");
    const float one = 1;
    const float zero = 0;
    float found = 0;
    for (const Span across : split({0, columns.count()}, block.columns)) {
        const Index right_stride = to_halves(stream, columns.some(across), right);
        for (const Span down : split({0, rows.count()}, block.rows)) {
            const Index left_stride = to_halves(stream, rows.some(down), left);
            const Block sums = all_sums({0, down.size()}, {0, across.size()});
            check(libraries().cublasGemmEx_64(stream.cublas(), rows.are_columns ? CUBLAS_OP_T : CUBLAS_OP_N,
                                              columns.are_columns ? CUBLAS_OP_N : CUBLAS_OP_T, sums.rows,
                                              sums.columns, block.depth, &one, left, CUDA_R_16F, left_stride,
                                              right, CUDA_R_16F, right_stride, &zero, sums.data, CUDA_R_32F,
                                              sums.stride, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
                  "multiply magnitudes");
            dispatch(product.c.type, [&]<class T>(T) {
                for_each_entry(
                    stream, Part::all, sums.rows, sums.columns,
                    RaiseDemand<T>{sums, product.c(down, across), std::abs(product.beta / product.alpha),
                                   rows.inverse_norms + down.begin, columns.inverse_norms + across.begin,
                                   diagonal_of(product.part, down, across), demand.column<float>(0)});
            });
            found = *stream.fetch(demand).column<float>(0);
            if (moduli_for(found, product.c.type) == 0) {
                return found;
            }
        }
    }
    return found;
}

} // namespace tileinv::cuda
