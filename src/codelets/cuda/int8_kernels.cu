#include "codelets/cuda/int8_kernels.hpp"

#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"
#include "codelets/cuda/moduli.hpp"

namespace tileinv::cuda {

namespace {

constexpr int warp = 32;
constexpr int block_threads = 256;
constexpr int rebuild_threads = 128;
constexpr int tile_depth = plane_depth_unit;

/// A scheme's terms are products of signed sums of the operands' parts, and the result's parts are signed
/// sums of the terms. Parts are the real and imaginary ones, or quadrants: 2 x the half of the vectors (for
/// the result, of its rows) + the other half.
struct Signs {
    int parts;
    int left[7][4];
    int right[7][4];
    int result[4][7];
};

constexpr Signs signs_of(Scheme scheme) {
    switch (scheme) {
    case Scheme::real: return {1, {{1}}, {{1}}, {{1}}};
    case Scheme::complex:
        return {2, {{1, 0}, {0, 1}, {1, 1}}, {{1, 0}, {0, 1}, {1, 1}}, {{1, -1, 0}, {-1, -1, 1}}};
    default:
        return {
            4,
            {{1, 0, 0, 1},
             {0, 0, 1, 1},
             {1, 0, 0, 0},
             {0, 0, 0, 1},
             {1, 1, 0, 0},
             {-1, 0, 1, 0},
             {0, 1, 0, -1}},
            {{1, 0, 0, 1},
             {1, 0, 0, 0},
             {0, 0, 1, -1},
             {-1, 1, 0, 0},
             {0, 0, 0, 1},
             {1, 0, 1, 0},
             {0, 1, 0, 1}},
            {{1, 0, 0, 1, -1, 0, 1}, {0, 0, 1, 0, 1, 0, 0}, {0, 1, 0, 1, 0, 0, 0}, {1, -1, 1, 0, 0, 1, 0}}};
    }
}

/// Calls `function<T, scheme>()`.
template <class Function>
void dispatch_scheme(Scalar type, Scheme scheme, const Function& function) {
    dispatch(type, [&]<class T>(T) {
        if constexpr (is_complex_v<T>) {
            function.template operator()<T, Scheme::complex>();
        } else if (scheme == Scheme::real) {
            function.template operator()<T, Scheme::real>();
        } else {
            function.template operator()<T, Scheme::strassen>();
        }
    });
}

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

/// Where the rows of one word of a fused product lie, from its first.
constexpr int row_in_word(int byte) { return byte % 2 + byte / 2 * 8; }

/// Adds `sign` times those rows, of a column that starts at entry `column`.
template <bool fused>
__device__ void add_word(int (&sums)[4], int sign, const std::byte* products, Index column, Index word) {
    if constexpr (fused) {
        const char4 bytes = __ldg(reinterpret_cast<const char4*>(products + column) + word);
        sums[0] += sign * bytes.x, sums[1] += sign * bytes.y, sums[2] += sign * bytes.z,
            sums[3] += sign * bytes.w;
    } else {
#pragma unroll
        for (int byte = 0; byte < 4; ++byte) {
            sums[byte] += sign * __ldg(reinterpret_cast<const int*>(products) + column +
                                       first_row_of_word(word) + row_in_word(byte));
        }
    }
}

/// A thread rebuilds the four rows of one word, in each part of the result.
template <class T, Scheme scheme, bool fused>
__global__ __launch_bounds__(rebuild_threads) void rebuild_kernel(
    const std::byte* __restrict products, ProductShape shape, const double* __restrict row_norms,
    const double* __restrict column_norms, const __grid_constant__ Moduli moduli, double factor, double beta,
    Index rows, Index columns, DeviceBlock<T> c) {
    constexpr Signs signs = signs_of(scheme);
    constexpr int terms = terms_of(scheme);
    const Index word = Index{blockIdx.x} * rebuild_threads + threadIdx.x;
    if (4 * word >= shape.rows) {
        return;
    }
    Fraction fractions[signs.parts][4];
#pragma unroll(usual_moduli(Scalar::float64) / terms)
    for (int i = 0; i < moduli.count; ++i) {
#pragma unroll
        for (int part = 0; part < signs.parts; ++part) {
            int sums[4]{};
#pragma unroll
            for (int term = 0; term < terms; ++term) {
                if (signs.result[part][term] != 0) {
                    add_word<fused>(sums, signs.result[part][term], products,
                                    ((i * terms + term) * shape.columns + blockIdx.y) * shape.rows, word);
                }
            }
#pragma unroll
            for (int byte = 0; byte < 4; ++byte) {
                fractions[part][byte].add(sums[byte], moduli.each[i]);
            }
        }
    }
#pragma unroll
    for (int quadrant = 0; quadrant < signs.parts; quadrant += Entry<T>::count) {
        const Index first = quadrant / 2 * shape.rows + first_row_of_word(word);
        const Index column = quadrant % 2 * shape.columns + blockIdx.y;
        const auto inside = [&](int byte) { return first + row_in_word(byte) < rows && column < columns; };
        Entry<T> values[4];
#pragma unroll
        for (int byte = 0; byte < 4; ++byte) {
            values[byte] = beta != 0 && inside(byte) ? c(first + row_in_word(byte), column) : Entry<T>{};
        }
#pragma unroll
        for (int byte = 0; byte < 4; ++byte) {
            if (inside(byte)) {
                const double scale = factor * column_norms[column] * row_norms[first + row_in_word(byte)];
#pragma unroll
                for (int part = 0; part < Entry<T>::count; ++part) {
                    values[byte].parts[part] = fma(fractions[quadrant + part][byte].times_2_to_64(), scale,
                                                   beta * values[byte].parts[part]);
                }
                c(first + row_in_word(byte), column) = values[byte];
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

void rebuild(cudaStream_t stream, const ResidueProduct& product, const Vectors& rows, const Vectors& columns,
             double alpha, double beta, Block c) {
    const dim3 grid(ceil_div(product.shape.rows, 4 * rebuild_threads),
                    std::min(product.shape.columns, c.columns));
    const Moduli& moduli = Moduli::first(product.moduli);
    const long double norm = moduli.norm();
    const auto factor = static_cast<double>(alpha * 0x1p-64L * moduli.product / (norm * norm));
    dispatch_scheme(c.type, product.scheme, [&]<class T, Scheme scheme>() {
        const auto kernel =
            product.fused ? rebuild_kernel<T, scheme, true> : rebuild_kernel<T, scheme, false>;
        kernel<<<grid, rebuild_threads, 0, stream>>>(product.products, product.shape, rows.norms,
                                                     columns.norms, moduli, factor, beta, c.rows, c.columns,
                                                     c);
    });
    check(cudaGetLastError(), "rebuild a product");
}

} // namespace tileinv::cuda
