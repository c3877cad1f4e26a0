// From floating-point operands to planes of residues.
#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"
#include "codelets/cuda/int8_kernels.hpp"
#include "codelets/cuda/moduli.hpp"
#include "codelets/cuda/schemes.cuh"

namespace tileinv::cuda {

namespace {

constexpr int warp = 32;
constexpr int block_threads = 256;
constexpr int tile_depth = plane_depth_unit;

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

/// One operand's planes.
struct Planes {
    std::byte* data;
    Index count; ///< of each plane's vectors
    Index depth;
    bool fused;

    __device__ std::byte* at(Index vector, Index line, int byte) const {
        return data + (fused ? (line * count + vector) * tile_depth + (byte ^ vector % 8 * 16)
                             : vector * depth + line * tile_depth + byte);
    }
};

/// A block rounds a tile of each part into shared memory. Each warp then writes whole lines of residues.
template <class T, Scheme scheme, Side side>
__global__ __launch_bounds__(block_threads) void residues_kernel(DeviceVectors<T> vectors, bool conjugated,
                                                                 const __grid_constant__ Moduli moduli,
                                                                 double norm, Planes planes) {
    constexpr Signs signs = signs_of(scheme);
    constexpr int halves = halves_of(scheme);
    constexpr int tile_vectors = warp / signs.parts;
    __shared__ long long rounded[signs.parts][tile_vectors][tile_depth + 1];
    __shared__ double scales[halves][tile_vectors];
    const Index first_vector = Index{blockIdx.x} * tile_vectors;
    if (threadIdx.x < halves * tile_vectors) {
        const Index vector =
            threadIdx.x / tile_vectors * planes.count + first_vector + threadIdx.x % tile_vectors;
        const double own = vector < vectors.count ? vectors.norms[vector] : 0;
        scales[threadIdx.x / tile_vectors][threadIdx.x % tile_vectors] = own > 0 ? norm / own : 0;
    }
    __syncthreads();
    constexpr int steps = tile_vectors * tile_depth / block_threads;
#pragma unroll
    for (int step = 0; step < halves * halves * steps; ++step) {
        const int quadrant = step / steps;
        const int index = step % steps * block_threads + threadIdx.x;
        const int vector = vectors.depth_step == 1 ? index / tile_depth : index % tile_vectors;
        const int position = vectors.depth_step == 1 ? index % tile_depth : index / tile_vectors;
        const Index i = quadrant / 2 * planes.count + first_vector + vector;
        const Index l = quadrant % 2 * planes.depth + Index{blockIdx.y} * tile_depth + position;
        const Entry<T> value = i < vectors.count && l < vectors.depth ? vectors(i, l) : Entry<T>{};
#pragma unroll
        for (int part = 0; part < Entry<T>::count; ++part) {
            const double scale = scales[quadrant / 2][vector];
            rounded[quadrant + part][vector][position % 4 * warp + position / 4] =
                __double2ll_rn(value.parts[part] * (part == 1 && conjugated ? -scale : scale));
        }
    }
    __syncthreads();
    const int lane = threadIdx.x % warp;
    const Index plane_bytes = planes.count * planes.depth;
    for (int vector = threadIdx.x / warp; vector < tile_vectors; vector += block_threads / warp) {
#pragma unroll
        for (int term = 0; term < terms_of(scheme); ++term) {
            unsigned long long biased[4];
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                biased[i] = 1ULL << 63;
#pragma unroll
                for (int part = 0; part < signs.parts; ++part) {
                    biased[i] += (side == Side::left ? signs.left[term][part] : signs.right[term][part]) *
                                 rounded[part][vector][i * warp + lane];
                }
            }
            std::byte* word = planes.at(first_vector + vector, blockIdx.y, 4 * lane) + term * plane_bytes;
#pragma unroll
            for (int i = 0; i < most_moduli; ++i, word += terms_of(scheme) * plane_bytes) {
                if (i < moduli.count) {
                    *reinterpret_cast<unsigned*>(word) = four_residues(biased, moduli.each[i]);
                }
            }
        }
    }
}

} // namespace

void measure(cudaStream_t stream, const Vectors& vectors, int* spread) {
    dispatch(vectors.block.type, [&]<class T>(T) {
        measure_kernel<T><<<ceil_div(vectors.count(), warp), dim3(warp, warp), 0, stream>>>(vectors, spread);
    });
    check(cudaGetLastError(), "measure an operand");
}

void to_residues(cudaStream_t stream, const Vectors& vectors, Side side, const ResidueProduct& product) {
    const bool left = side == Side::left;
    const Planes planes{left ? product.left : product.right,
                        left ? product.shape.rows : product.shape.columns, product.shape.depth,
                        product.fused};
    const Moduli& moduli = Moduli::first(product.moduli);
    const dim3 grid(planes.count / warp * signs_of(product.scheme).parts, planes.depth / tile_depth);
    dispatch_scheme(vectors.block.type, product.scheme, [&]<class T, Scheme scheme>() {
        const auto kernel =
            left ? residues_kernel<T, scheme, Side::left> : residues_kernel<T, scheme, Side::right>;
        kernel<<<grid, block_threads, 0, stream>>>(vectors, vectors.conjugated, moduli, moduli.norm(),
                                                   planes);
    });
    check(cudaGetLastError(), "convert an operand");
}

} // namespace tileinv::cuda
