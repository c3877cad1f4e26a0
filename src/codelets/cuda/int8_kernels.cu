#include "codelets/cuda/int8_kernels.hpp"

#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"

namespace tileinv::cuda {

namespace {

constexpr int warp = 32;
constexpr int block_threads = 256;
constexpr int tile_depth = 4 * warp;

template <class T>
struct DeviceVectors {
    const Entry<T>* data;
    Index count;
    Index depth;
    Index vector_step;
    Index depth_step;
    double* norms;

    DeviceVectors(const Vectors& vectors)
        : data(vectors.block.column<Entry<T>>(0)), count(vectors.count()), depth(vectors.depth()),
          vector_step(vectors.are_columns ? vectors.block.stride : 1),
          depth_step(vectors.are_columns ? 1 : vectors.block.stride), norms(vectors.norms) {}
    __device__ Entry<T> operator()(Index vector, Index position) const {
        return data[vector * vector_step + position * depth_step];
    }
};

/// A block measures 32 vectors, with threadIdx.x along the direction that is contiguous in memory.
template <class T>
__global__ __launch_bounds__(warp* warp) void measure_kernel(DeviceVectors<T> vectors, int* spread) {
    __shared__ double squares[warp][warp + 1];
    __shared__ long long exponents[warp][warp + 1];
    const unsigned own = vectors.depth_step == 1 ? threadIdx.y : threadIdx.x;
    const unsigned lane = vectors.depth_step == 1 ? threadIdx.x : threadIdx.y;
    const Index vector = Index{blockIdx.x} * warp + own;
    double square = 0;
    // A double's high word is 2²⁰ (1023 + log2 of it), less at most 0.09 bits.
    long long exponent = 0;
#pragma unroll 8
    for (Index position = lane; position < (vector < vectors.count ? vectors.depth : 0); position += warp) {
        int largest = 0;
        for (const double part : vectors(vector, position).parts) {
            square += part * part;
            largest = max(largest, __double2hiint(part) & INT_MAX);
        }
        exponent += largest;
    }
    squares[own][lane] = square;
    exponents[own][lane] = exponent;
    __syncthreads();
    if (lane != 0 || vector >= vectors.count) {
        return;
    }
    for (int other = 1; other < warp; ++other) {
        square += squares[own][other];
        exponent += exponents[own][other];
    }
    vectors.norms[vector] = sqrt(square);
    if (exponent != 0) {
        const auto depth = static_cast<double>(vectors.depth);
        const double bits =
            log2(square / depth) / 2 - (static_cast<double>(exponent) / depth * 0x1p-20 - 1023);
        const bool in_range = square > 1e-200 && square < 1e200;
        atomicMax(spread, static_cast<int>((in_range ? bits : 1000) * spread_steps));
    }
}

/// The residues of four integers that have 2⁶³ added, as signed bytes.
__device__ unsigned four_residues(const unsigned long long (&biased)[4], const Modulus& modulus) {
    unsigned bytes[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const unsigned sum =
            __dp4a(static_cast<unsigned>(biased[i] >> 32), modulus.high_weights,
                   __dp4a(static_cast<unsigned>(biased[i]), modulus.low_weights, modulus.bias));
        bytes[i] = sum - modulus.value * __umulhi(sum, modulus.reciprocal);
    }
    return __byte_perm(__byte_perm(bytes[0], bytes[1], 0x40), __byte_perm(bytes[2], bytes[3], 0x40), 0x5410) ^
           0x80808080U;
}

/// A block rounds a tile of vectors into shared memory. Each warp then writes whole lines of residues.
template <class T>
__global__ __launch_bounds__(block_threads) void residues_kernel(DeviceVectors<T> vectors, bool conjugated,
                                                                 const __grid_constant__ Moduli moduli,
                                                                 double norm, Index padded_depth,
                                                                 Index plane_bytes, std::byte* planes) {
    constexpr int parts = Entry<T>::count;
    constexpr int tile_vectors = warp / parts;
    __shared__ long long rounded[parts][tile_vectors][tile_depth + 1];
    __shared__ double scales[tile_vectors];
    const Index first_vector = Index{blockIdx.y} * tile_vectors;
    const Index first_position = Index{blockIdx.x} * tile_depth;
    if (threadIdx.x < tile_vectors) {
        const double own =
            first_vector + threadIdx.x < vectors.count ? vectors.norms[first_vector + threadIdx.x] : 0;
        scales[threadIdx.x] = own > 0 ? norm / own : 0;
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < tile_vectors * tile_depth / block_threads; ++step) {
        const int index = step * block_threads + threadIdx.x;
        const int vector = vectors.depth_step == 1 ? index / tile_depth : index % tile_vectors;
        const int position = vectors.depth_step == 1 ? index % tile_depth : index / tile_vectors;
        const bool inside =
            first_vector + vector < vectors.count && first_position + position < vectors.depth;
        const Entry<T> value =
            inside ? vectors(first_vector + vector, first_position + position) : Entry<T>{};
#pragma unroll
        for (int part = 0; part < parts; ++part) {
            const double scale = part == 1 && conjugated ? -scales[vector] : scales[vector];
            rounded[part][vector][position % 4 * warp + position / 4] =
                __double2ll_rn(value.parts[part] * scale);
        }
    }
    __syncthreads();
    constexpr int terms = parts == 2 ? 3 : 1;
    const int lane = threadIdx.x % warp;
    for (int vector = threadIdx.x / warp; vector < tile_vectors; vector += block_threads / warp) {
        std::byte* line = planes + (first_vector + vector) * padded_depth + first_position + 4 * lane;
#pragma unroll
        for (int term = 0; term < terms; ++term) {
            unsigned long long biased[4];
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const long long real = rounded[0][vector][i * warp + lane];
                const long long imaginary = rounded[parts - 1][vector][i * warp + lane];
                biased[i] = (term == 0 ? real : term == 1 ? imaginary : real + imaginary) ^ (1ULL << 63);
            }
#pragma unroll
            for (int i = 0; i < most_moduli; ++i) {
                if (i < moduli.count) {
                    *reinterpret_cast<unsigned*>(line + (i * terms + term) * plane_bytes) =
                        four_residues(biased, moduli.each[i]);
                }
            }
        }
    }
}

/// A sum of residues times their fractions, modulo 1, in fixed point.
struct Fraction {
    unsigned long long high = 0;
    long long low = 0;

    __device__ void add(int residue, const Modulus& modulus) {
        high += static_cast<long long>(residue) * modulus.fraction_high;
        low += static_cast<long long>(residue) * modulus.fraction_low;
    }
    __device__ double times_2_to_64() const {
        constexpr long long unit = 1LL << Moduli::low_bits;
        return static_cast<double>(static_cast<long long>(high + (low >> Moduli::low_bits))) +
               static_cast<double>(static_cast<int>(low & (unit - 1))) / unit;
    }
};

/// A thread rebuilds two neighbouring entries of a column.
template <class T>
__global__ __launch_bounds__(block_threads) void rebuild_kernel(
    const std::int32_t* products, Index padded_rows, Index plane_entries, const double* row_norms,
    const double* column_norms, const __grid_constant__ Moduli moduli, double factor, double beta, Index rows,
    DeviceBlock<T> c) {
    constexpr int parts = Entry<T>::count;
    constexpr int terms = parts == 2 ? 3 : 1;
    const Index row = 2 * (Index{blockIdx.x} * block_threads + threadIdx.x);
    const Index column = blockIdx.y;
    if (row >= rows) {
        return;
    }
    const std::int32_t* own = products + row + column * padded_rows;
    int2 residues[most_moduli][terms];
#pragma unroll
    for (int i = 0; i < most_moduli; ++i) {
#pragma unroll
        for (int term = 0; term < terms; ++term) {
            const auto* pair = reinterpret_cast<const int2*>(own + (i * terms + term) * plane_entries);
            residues[i][term] = i < moduli.count ? __ldcs(pair) : int2{};
        }
    }
#pragma unroll
    for (int offset = 0; offset < 2; ++offset) {
        if (row + offset >= rows) {
            return;
        }
        Entry<T> value = beta != 0 ? c(row + offset, column) : Entry<T>{};
        Fraction sums[parts];
#pragma unroll
        for (int i = 0; i < most_moduli; ++i) {
            const auto term = [&](int index) {
                return offset == 0 ? residues[i][index].x : residues[i][index].y;
            };
            if constexpr (parts == 2) {
                sums[0].add(term(0) - term(1), moduli.each[i]);
                sums[1].add(term(2) - term(0) - term(1), moduli.each[i]);
            } else {
                sums[0].add(term(0), moduli.each[i]);
            }
        }
        const double scale = factor * column_norms[column] * row_norms[row + offset];
#pragma unroll
        for (int part = 0; part < parts; ++part) {
            value.parts[part] = fma(sums[part].times_2_to_64(), scale, beta * value.parts[part]);
        }
        c(row + offset, column) = value;
    }
}

} // namespace

void measure(cudaStream_t stream, const Vectors& vectors, int* spread) {
    dispatch(vectors.block.type, [&]<class T>(T) {
        measure_kernel<T><<<ceil_div(vectors.count(), warp), dim3(warp, warp), 0, stream>>>(vectors, spread);
    });
    check(cudaGetLastError(), "measure an operand");
}

void to_residues(cudaStream_t stream, const Vectors& vectors, const Moduli& moduli, std::byte* planes) {
    const dim3 grid(vectors.padded_depth() / tile_depth,
                    vectors.padded_count() / warp * parts_of(vectors.block.type));
    dispatch(vectors.block.type, [&]<class T>(T) {
        residues_kernel<T><<<grid, block_threads, 0, stream>>>(vectors, vectors.conjugated, moduli,
                                                               moduli.norm(), vectors.padded_depth(),
                                                               vectors.plane_bytes(), planes);
    });
    check(cudaGetLastError(), "convert an operand");
}

void rebuild(cudaStream_t stream, const std::int32_t* products, const Vectors& rows, const Vectors& columns,
             const Moduli& moduli, double alpha, double beta, Block c) {
    const dim3 grid(ceil_div(c.rows, 2 * block_threads), c.columns);
    const long double norm = moduli.norm();
    const auto factor = static_cast<double>(alpha * 0x1p-64L * moduli.product / (norm * norm));
    dispatch(c.type, [&]<class T>(T) {
        rebuild_kernel<T><<<grid, block_threads, 0, stream>>>(
            products, rows.padded_count(), rows.padded_count() * columns.padded_count(), rows.norms,
            columns.norms, moduli, factor, beta, c.rows, c);
    });
    check(cudaGetLastError(), "rebuild a product");
}

} // namespace tileinv::cuda
