// From products of residues to floating point, by the Chinese remainder theorem.
#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"
#include "codelets/cuda/int8_kernels.hpp"
#include "codelets/cuda/moduli.hpp"
#include "codelets/cuda/schemes.cuh"

namespace tileinv::cuda {

namespace {

constexpr int block_threads = 128;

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
__global__ __launch_bounds__(block_threads) void rebuild_kernel(
    const std::byte* __restrict products, ProductShape shape, const double* __restrict row_norms,
    const double* __restrict column_norms, const __grid_constant__ Moduli moduli, double factor, double beta,
    Index rows, Index columns, DeviceBlock<T> c) {
    constexpr Signs signs = signs_of(scheme);
    constexpr int terms = terms_of(scheme);
    const Index word = Index{blockIdx.x} * block_threads + threadIdx.x;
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

void rebuild(cudaStream_t stream, const ResidueProduct& product, const Vectors& rows, const Vectors& columns,
             double alpha, double beta, Block c) {
    const dim3 grid(ceil_div(product.shape.rows, 4 * block_threads),
                    std::min(product.shape.columns, c.columns));
    const Moduli& moduli = Moduli::first(product.moduli);
    const long double norm = moduli.norm();
    const auto factor = static_cast<double>(alpha * 0x1p-64L * moduli.product / (norm * norm));
    dispatch_scheme(c.type, product.scheme, [&]<class T, Scheme scheme>() {
        const auto kernel =
            product.fused ? rebuild_kernel<T, scheme, true> : rebuild_kernel<T, scheme, false>;
        kernel<<<grid, block_threads, 0, stream>>>(product.products, product.shape, rows.norms, columns.norms,
                                                   moduli, factor, beta, c.rows, c.columns, c);
    });
    check(cudaGetLastError(), "rebuild a product");
}

} // namespace tileinv::cuda
