#include "codelets/cuda/int8_gemm.hpp"

#include "codelets/cuda/int8_kernels.hpp"
#include "codelets/cuda/kernels.hpp"
#include "codelets/cuda/moduli.hpp"

namespace tileinv::cuda {

namespace {

/// The fewest moduli that match a floating-point gemm, or 0.
///
/// Rounding errs by about ‖row‖ ‖column‖ / norm, and a floating-point gemm by its unit roundoff times
/// |row|·|column|. By the inequality of means, |row|·|column| ≥ ‖row‖ ‖column‖ / 2^spread.
int choose_moduli(Scalar type, double spread) {
    constexpr double gaussian_spread = 2;
    const double needed = std::exp2(std::max(spread - gaussian_spread, 0.0)) / unit_roundoff(type);
    for (int count = 1; count <= (is_single(type) ? 10 : most_moduli); ++count) {
        if (Moduli::first(count).norm() >= needed) {
            return count;
        }
    }
    return 0;
}

} // namespace

void multiply_residues(Stream& stream, const ResidueProduct& product) {
    if (product.fused) {
        multiply_fused(stream, product);
        return;
    }
    const std::int32_t one = 1;
    const std::int32_t zero = 0;
    const auto [m, n, k] = product.shape;
    // cuBLAS's batched form is a fifth slower than this loop.
    for (Index plane = 0; plane < product.planes(); ++plane) {
        check(cublasGemmEx_64(stream.cublas(), CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one,
                              product.left + plane * m * k, CUDA_R_8I, k, product.right + plane * n * k,
                              CUDA_R_8I, k, &zero, product.products + 4 * plane * m * n, CUDA_R_32I, m,
                              CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
              "multiply residues");
    }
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
    const int moduli = choose_moduli(c.type, static_cast<double>(measured[0] + measured[1]) / spread_steps);
    const GemmRates& rates = stream.setup().rates;
    const auto plan = moduli == 0
                          ? std::nullopt
                          : plan_int8(rates, {c.rows, c.columns, rows.depth()}, c.type, moduli, limit);
    if (!plan) {
        return false;
    }

    ResidueProduct product{plan->block.of_planes(plan->scheme), plan->scheme, moduli, rates.fused_int8};
    product.left = stream.spare() + measures_bytes;
    product.right = product.left + plan->planes * product.shape.depth * product.shape.rows;
    product.products = product.right + plan->planes * product.shape.depth * product.shape.columns;
    for (const Span across : split({0, c.columns}, plan->block.columns)) {
        for (const Span down : split({0, c.rows}, plan->block.rows)) {
            product.shape = ProductShape{down.size(), across.size(), rows.depth()}.of_planes(plan->scheme);
            if (down.begin == 0) {
                to_residues(stream, columns.some(across), Side::right, product);
            }
            to_residues(stream, rows.some(down), Side::left, product);
            multiply_residues(stream, product);
            rebuild(stream, product, rows.some(down), columns.some(across), alpha, beta, c(down, across));
        }
    }
    return true;
}

} // namespace tileinv::cuda
