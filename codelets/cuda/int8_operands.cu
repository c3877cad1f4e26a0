// From floating-point operands to planes of residues.
#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"
#include "codelets/cuda/int8_kernels.hpp"
#include "codelets/cuda/schemes.cuh"

namespace tileinv::cuda {

namespace {

constexpr int warp = 32;
constexpr int tile_depth = plane_depth_unit;

template <class T>
struct DeviceVectors {
    const Entry<T>* data;
    Index count;
    Index depth;
    Index vector_step;
    Index depth_step;
    const double* inverse_norms;
    const double* weights;

    DeviceVectors(const Vectors& vectors)
        : data(vectors.block.column<Entry<T>>(0)), count(vectors.count()), depth(vectors.depth()),
          vector_step(vectors.are_columns ? vectors.block.stride : 1),
          depth_step(vectors.are_columns ? 1 : vectors.block.stride), inverse_norms(vectors.inverse_norms),
          weights(vectors.weights) {}
    __device__ Entry<T> operator()(Index vector, Index position) const {
        return data[vector * vector_step + position * depth_step];
    }
};

/// A number under 2¹⁹ with the weights' residue of an integer that has 2⁶³ added, plus `offset`.
__device__ unsigned weighted_bytes(unsigned long long biased, const Modulus::Weights& weights,
                                   unsigned offset) {
    return __dp4a(static_cast<unsigned>(biased >> 32), weights.high,
                  __dp4a(static_cast<unsigned>(biased), weights.low, weights.bias + offset));
}

/// Residues are found with this added, and stored as signed bytes without it.
constexpr unsigned byte_offset = 128;

__device__ unsigned four_residues(const unsigned (&sums)[4], const Modulus& modulus) {
    unsigned bytes[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        bytes[i] = sums[i] - modulus.value * __umulhi(sums[i], modulus.reciprocal);
    }
    return __byte_perm(__byte_perm(bytes[0], bytes[1], 0x40), __byte_perm(bytes[2], bytes[3], 0x40), 0x5410) ^
           0x01010101U * byte_offset;
}

/// Writes a word of four entries to each of a modulus's real products, which lie `step` apart.
template <int parts>
__device__ void store_residues(const unsigned long long (&biased)[parts][4], const Modulus& modulus,
                               std::byte* word, Index step) {
    unsigned sums[parts][4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        sums[0][i] = weighted_bytes(biased[0][i], modulus.weights[0], byte_offset);
        if constexpr (parts == 2) {
            const unsigned imaginary = weighted_bytes(biased[1][i], modulus.weights[1], 0);
            sums[1][i] = sums[0][i] + 4096 * modulus.value - imaginary; // the multiple keeps it positive
            sums[0][i] += imaginary;
        }
    }
#pragma unroll
    for (int part = 0; part < parts; ++part) {
        *reinterpret_cast<unsigned*>(word + part * step) = four_residues(sums[part], modulus);
    }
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

/// The vectors that a block takes of each quadrant, and its threads.
template <class T, Scheme scheme>
constexpr int tile_vectors_of = warp / signs_of(scheme).quadrants / Entry<T>::count;
template <class T, Scheme scheme>
constexpr int threads_of = std::min(tile_vectors_of<T, scheme>, 8) * warp;

/// A block rounds a tile of each quadrant into shared memory. Each warp then writes whole lines of residues.
template <class T, Scheme scheme, Side side>
__global__ __launch_bounds__(threads_of<T, scheme>) void residues_kernel(
    DeviceVectors<T> vectors, bool conjugated, const __grid_constant__ Moduli moduli, Planes planes) {
    constexpr Signs signs = signs_of(scheme);
    constexpr int halves = halves_of(scheme);
    constexpr int parts = Entry<T>::count;
    constexpr int tile_vectors = tile_vectors_of<T, scheme>;
    constexpr int threads = threads_of<T, scheme>;
    __shared__ long long rounded[signs.quadrants][parts][tile_vectors][tile_depth + 1];
    __shared__ double scales[halves][tile_vectors];
    const Index first_vector = Index{blockIdx.x} * tile_vectors;
    if (threadIdx.x < halves * tile_vectors) {
        const Index vector =
            threadIdx.x / tile_vectors * planes.count + first_vector + threadIdx.x % tile_vectors;
        scales[threadIdx.x / tile_vectors][threadIdx.x % tile_vectors] =
            vector < vectors.count ? scale_to(moduli.norm, vectors.inverse_norms[vector]) : 0;
    }
    __syncthreads();
    constexpr int steps = tile_vectors * tile_depth / threads;
#pragma unroll
    for (int step = 0; step < signs.quadrants * steps; ++step) {
        const int quadrant = step / steps;
        const int index = step % steps * threads + threadIdx.x;
        const int vector = vectors.depth_step == 1 ? index / tile_depth : index % tile_vectors;
        const int position = vectors.depth_step == 1 ? index % tile_depth : index / tile_vectors;
        const Index i = quadrant / 2 * planes.count + first_vector + vector;
        const Index l = quadrant % 2 * planes.depth + Index{blockIdx.y} * tile_depth + position;
        const bool inside = i < vectors.count && l < vectors.depth;
        const Entry<T> value = inside ? vectors(i, l) : Entry<T>{};
        const double scale = scales[quadrant / 2][vector] *
                             (inside && vectors.weights != nullptr ? __ldg(vectors.weights + l) : 1);
#pragma unroll
        for (int part = 0; part < parts; ++part) {
            rounded[quadrant][part][vector][position % 4 * warp + position / 4] =
                __double2ll_rn(value.parts[part] * (part == 1 && conjugated ? -scale : scale));
        }
    }
    __syncthreads();
    const int lane = threadIdx.x % warp;
    const Index plane_bytes = planes.count * planes.depth;
    for (int vector = threadIdx.x / warp; vector < tile_vectors; vector += threads / warp) {
#pragma unroll
        for (int term = 0; term < terms_of(scheme); ++term) {
            unsigned long long biased[parts][4];
#pragma unroll
            for (int i = 0; i < 4 * parts; ++i) {
                biased[i / 4][i % 4] = 1ULL << 63;
#pragma unroll
                for (int quadrant = 0; quadrant < signs.quadrants; ++quadrant) {
                    biased[i / 4][i % 4] +=
                        (side == Side::left ? signs.left[term][quadrant] : signs.right[term][quadrant]) *
                        rounded[quadrant][i / 4][vector][i % 4 * warp + lane];
                }
            }
            std::byte* word = planes.at(first_vector + vector, blockIdx.y, 4 * lane) + term * plane_bytes;
            const Index step = terms_of(scheme) * plane_bytes;
#pragma unroll
            for (int i = 0; i < most_moduli(scalar_of<T>()); ++i, word += parts * step) {
                if (i < moduli.count) {
                    store_residues(biased, moduli.each[i], word, step);
                }
            }
        }
    }
}

} // namespace

void to_residues(cudaStream_t stream, const Vectors& vectors, Side side, const ResidueProduct& product) {
    const bool left = side == Side::left;
    const Planes planes{left ? product.left : product.right,
                        left ? product.shape.rows : product.shape.columns, product.shape.depth,
                        product.fused};
    dispatch_scheme(product.type, product.scheme, [&]<class T, Scheme scheme>() {
        const dim3 grid(planes.count / tile_vectors_of<T, scheme>, planes.depth / tile_depth);
        const auto kernel =
            left ? residues_kernel<T, scheme, Side::left> : residues_kernel<T, scheme, Side::right>;
        kernel<<<grid, threads_of<T, scheme>, 0, stream>>>(
            vectors, vectors.conjugated, Moduli::first(product.moduli, product.type), planes);
    });
    check(cudaGetLastError(), "convert an operand");
}

} // namespace tileinv::cuda
