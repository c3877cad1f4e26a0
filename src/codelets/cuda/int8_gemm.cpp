#include "codelets/cuda/int8_gemm.hpp"

#include "codelets/cuda/int8_kernels.hpp"
#include "codelets/cuda/kernels.hpp"

namespace tileinv::cuda {

namespace {

/// The fewest moduli that match a floating-point gemm, or null.
///
/// Rounding errs by about ‖row‖ ‖column‖ / norm, and a floating-point gemm by its unit roundoff times
/// |row|·|column|. By the inequality of means, |row|·|column| ≥ ‖row‖ ‖column‖ / 2^spread.
const Moduli* choose_moduli(Scalar type, double spread) {
    static const std::vector<Moduli> choices = [] {
        std::vector<Moduli> all;
        for (int count = 1; count <= most_moduli; ++count) {
            all.emplace_back(count);
        }
        return all;
    }();
    constexpr double gaussian_spread = 2;
    const double needed = std::exp2(std::max(spread - gaussian_spread, 0.0)) / unit_roundoff(type);
    const auto last = choices.begin() + (is_single(type) ? 10 : most_moduli);
    const auto found =
        std::find_if(choices.begin(), last, [&](const Moduli& moduli) { return moduli.norm() >= needed; });
    return found == last ? nullptr : &*found;
}

/// The blocks of c that are multiplied at a time.
struct Blocking {
    Index rows = 4096;
    Index columns = 8192;

    Index bytes(Index planes, Index depth) const {
        return planes * (depth * (rows + columns) + 4 * rows * columns);
    }

    Blocking(Block c, Index planes, Index depth, Index limit) {
        const auto evenly = [](Index length, Index most) {
            return round_up(ceil_div(length, ceil_div(length, most)), std::min<Index>(most, 256));
        };
        columns = evenly(c.columns, columns);
        rows = std::min(rows, round_up(c.rows, 32));
        // Narrower blocks would convert the left operand again, so rows shrink first.
        while (bytes(planes, depth) > limit && std::max(rows, columns) > 32) {
            Index& shrinking = rows > 32 && (4 * rows > columns || columns == 32) ? rows : columns;
            shrinking = round_up(shrinking / 2, 32);
        }
    }
};

} // namespace

void multiply_residues(Stream& stream, Index m, Index n, Index k, const std::byte* a, const std::byte* b,
                       std::int32_t* c) {
    const std::int32_t one = 1;
    const std::int32_t zero = 0;
    check(cublasGemmEx_64(stream.cublas(), CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one, a, CUDA_R_8I, k, b,
                          CUDA_R_8I, k, &zero, c, CUDA_R_32I, m, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
          "multiply residues");
}

bool int8_gemm(Stream& stream, double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c) {
    auto* norms = reinterpret_cast<double*>(stream.spare());
    const Vectors rows{a, op_a == Op::adjoint, op_a == Op::adjoint, norms};
    const Vectors columns{b, op_b == Op::none, op_b == Op::adjoint, norms + c.rows};
    const Index measures_bytes = round_up(8 * (c.rows + c.columns + 1), StreamSetup::alignment);
    const Index limit = stream.setup().spare_bytes() - measures_bytes;
    if (limit <= 0) {
        return false;
    }

    const Block spreads = Block::packed(norms + c.rows + c.columns, 2, 1, Scalar::float32);
    fill_part(stream, Part::all, spreads, 0);
    measure(stream, rows, spreads.column<int>(0));
    measure(stream, columns, spreads.column<int>(0) + 1);
    const int* measured = stream.fetch(spreads).column<int>(0);
    const Moduli* moduli =
        choose_moduli(c.type, static_cast<double>(measured[0] + measured[1]) / spread_steps);
    if (moduli == nullptr) {
        return false;
    }

    const Index planes = Index{moduli->count} * (is_complex(c.type) ? 3 : 1);
    const Index depth = rows.padded_depth();
    const Blocking blocking(c, planes, depth, limit);
    if (blocking.bytes(planes, depth) > limit) {
        return false;
    }
    std::byte* left = stream.spare() + measures_bytes;
    std::byte* right = left + planes * depth * blocking.rows;
    auto* products = reinterpret_cast<std::int32_t*>(right + planes * depth * blocking.columns);
    for (const Span across : split({0, c.columns}, blocking.columns)) {
        const Vectors some_columns = columns.some(across);
        to_residues(stream, some_columns, *moduli, right);
        for (const Span down : split({0, c.rows}, blocking.rows)) {
            const Vectors some_rows = rows.some(down);
            to_residues(stream, some_rows, *moduli, left);
            const Index m = some_rows.padded_count();
            const Index n = some_columns.padded_count();
            // cuBLAS's batched form is a fifth slower than this loop.
            for (Index plane = 0; plane < planes; ++plane) {
                multiply_residues(stream, m, n, depth, left + plane * m * depth, right + plane * n * depth,
                                  products + plane * m * n);
            }
            rebuild(stream, products, some_rows, some_columns, *moduli, alpha, beta, c(down, across));
        }
    }
    return true;
}

} // namespace tileinv::cuda
