// From products of residues to floating point, by the Chinese remainder theorem.
#include "codelets/cuda/cuda_support.hpp"
#include "codelets/cuda/device_block.cuh"
#include "codelets/cuda/int8_kernels.hpp"
#include "codelets/cuda/schemes.cuh"

namespace tileinv::cuda {

namespace {

constexpr int block_threads = 128;

/// A sum of residues times their fractions, modulo 1, in fixed point.
struct FractionSum {
    static constexpr int low_bits = Modulus::Fraction::low_bits;
    /// The last bits hold only the fractions' own errors. Rounding them off keeps a zero exactly zero.
    static constexpr int inexact_bits = 16;

    unsigned long long high = 0;
    long long low = 1 << (inexact_bits - 1);

    __device__ void add(int residue, const Modulus::Fraction& fraction) {
        high += static_cast<long long>(residue) * fraction.high;
        low += static_cast<long long>(residue) * fraction.low;
    }

    /// The integer that it stands for, times 2³², rounded once.
    __device__ double times(const Moduli& moduli) const {
        constexpr int kept_bits = low_bits - inexact_bits;
        const unsigned long long carried = high + (low >> low_bits) + (1U << 31);
        const long long rest = static_cast<long long>(static_cast<int>(carried ^ 1U << 31)) << kept_bits |
                               (low >> inexact_bits & ((1 << kept_bits) - 1));
        const auto leading = static_cast<double>(static_cast<int>(carried >> 32));
        const double trailing = static_cast<double>(rest) / static_cast<double>(1LL << (32 + kept_bits));
        return fma(leading, moduli.product, fma(leading, moduli.product_error, trailing * moduli.product));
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

template <class T>
struct Result {
    DeviceBlock<T> c;
    Index rows;
    Index columns;
    const double* inverse_row_norms;
    const double* inverse_column_norms;
    double alpha;
    double beta;
};

/// 1 / scale_to(norm, inverse_norm)
__device__ double scale_back(double norm, double inverse_norm) {
    return inverse_norm == 0 ? 0
                             : __hiloint2double(0x7FE00000 - __double2hiint(scale_to(norm, inverse_norm)), 0);
}

/// A thread rebuilds the four rows of one word, in each quadrant of the result.
template <class T, Scheme scheme, bool fused>
__global__ __launch_bounds__(block_threads) void rebuild_kernel(const std::byte* __restrict products,
                                                                ProductShape shape, Index diagonal,
                                                                bool has_real_diagonal,
                                                                const __grid_constant__ Moduli moduli,
                                                                Result<T> result) {
    constexpr Signs signs = signs_of(scheme);
    constexpr int terms = terms_of(scheme);
    constexpr int parts = Entry<T>::count;
    const Index word = Index{blockIdx.x} * block_threads + threadIdx.x;
    if (4 * word >= shape.rows || blockIdx.y > first_row_of_word(word) + row_in_word(3) + diagonal) {
        return;
    }
    FractionSum fractions[signs.quadrants][4][parts];
#pragma unroll(ceil_div(usual_moduli(Scalar::float64), terms* parts))
    for (int i = 0; i < moduli.count; ++i) {
        const Modulus& modulus = moduli.each[i];
#pragma unroll
        for (int quadrant = 0; quadrant < signs.quadrants; ++quadrant) {
            int sums[parts][4]{};
#pragma unroll
            for (int plane = 0; plane < parts * terms; ++plane) {
                if (const int sign = signs.result[quadrant][plane % terms]; sign != 0) {
                    add_word<fused>(sums[plane / terms], sign, products,
                                    ((i * parts * terms + plane) * shape.columns + blockIdx.y) * shape.rows,
                                    word);
                }
            }
#pragma unroll
            for (int byte = 0; byte < 4; ++byte) {
#pragma unroll
                for (int part = 0; part < parts; ++part) {
                    const int other = parts == 1 ? 0 : sums[parts - 1][byte];
                    const int sum = sums[0][byte] + (part == 0 ? other : -other);
                    fractions[quadrant][byte][part].add(fused ? sum : reduced(sum, modulus),
                                                        modulus.fractions[part]);
                }
            }
        }
    }
#pragma unroll
    for (int quadrant = 0; quadrant < signs.quadrants; ++quadrant) {
        const Index first = quadrant / 2 * shape.rows + first_row_of_word(word);
        const Index column = quadrant % 2 * shape.columns + blockIdx.y;
        if (column >= result.columns) {
            continue;
        }
        const auto inside = [&](Index row) { return row < result.rows && column <= row + diagonal; };
        const double column_scale =
            0x1p-32 * result.alpha * scale_back(moduli.norm, __ldg(result.inverse_column_norms + column));
        Entry<T> values[4];
        double inverse_norms[4];
#pragma unroll
        for (int byte = 0; byte < 4; ++byte) {
            const Index row = first + row_in_word(byte);
            values[byte] = result.beta != 0 && inside(row) ? result.c(row, column) : Entry<T>{};
            inverse_norms[byte] = inside(row) ? __ldg(result.inverse_row_norms + row) : 0;
        }
#pragma unroll
        for (int byte = 0; byte < 4; ++byte) {
            if (const Index row = first + row_in_word(byte); inside(row)) {
                const double row_scale = scale_back(moduli.norm, inverse_norms[byte]);
#pragma unroll
                for (int part = 0; part < parts; ++part) {
                    const double sum = fma(fractions[quadrant][byte][part].times(moduli) * column_scale,
                                           row_scale, result.beta * values[byte].parts[part]);
                    values[byte].parts[part] =
                        part == 1 && has_real_diagonal && column == row + diagonal ? 0 : sum;
                }
                result.c(row, column) = values[byte];
            }
        }
    }
}

} // namespace

void rebuild(cudaStream_t stream, const ResidueProduct& product, const Vectors& rows, const Vectors& columns,
             double alpha, double beta, Block c) {
    const dim3 grid(ceil_div(product.shape.rows, 4 * block_threads),
                    std::min(product.shape.columns, c.columns));
    dispatch_scheme(c.type, product.scheme, [&]<class T, Scheme scheme>() {
        const auto kernel =
            product.fused ? rebuild_kernel<T, scheme, true> : rebuild_kernel<T, scheme, false>;
        kernel<<<grid, block_threads, 0, stream>>>(
            product.products, product.shape, product.diagonal, product.has_real_diagonal,
            Moduli::first(product.moduli, product.type),
            {c, c.rows, c.columns, rows.inverse_norms, columns.inverse_norms, alpha, beta});
    });
    check(cudaGetLastError(), "rebuild a product");
}

} // namespace tileinv::cuda
