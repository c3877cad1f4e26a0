#include "codelets/cuda/int8_gemm.hpp"

#include "codelets/cuda/int8_magnitudes.hpp"
#include "codelets/cuda/kernels.hpp"
#include "codelets/int8/accuracy.hpp"

namespace tileinv::cuda {

namespace {

/// A product's operands as vectors, and their norms at the start of the stream's spare memory.
class Operands {
public:
    Operands(Stream& stream, const Product& product)
        : rows{product.a, product.op_a != Op::none, product.op_a == Op::adjoint,
               reinterpret_cast<double*>(stream.spare())},
          columns{product.b, product.op_b == Op::none, product.op_b == Op::adjoint,
                  rows.inverse_norms + rows.count()},
          stream_(stream) {}

    Vectors rows;
    Vectors columns;

    /// A host copy of the sums of squares, which stay on the device for `finish`.
    LineSums squares() { return measure(Summand::square, rows.inverse_norms, squares_); }
    LineSums magnitudes() {
        return measure(Summand::magnitude, rows.inverse_norms + stream_.setup().staging_bytes() / 8,
                       magnitudes_);
    }

    void weigh(std::span<const double> weights) {
        rows.weights = stream_.stage(weights);
        columns.weights = rows.weights + rows.depth();
    }

    void finish() { invert_norms(stream_, rows.inverse_norms, rows.count() + columns.count()); }

private:
    LineSums measure(Summand summand, double* device, std::vector<double>& host) {
        const Index m = rows.count();
        const Index n = columns.count();
        const Index k = rows.depth();
        const Block sums = Block::packed(device, m + n + 2 * k, 1, Scalar::float64);
        fill_part(stream_, Part::all, sums, 0);
        add_line_sums(stream_, summand, rows, device, device + m + n);
        add_line_sums(stream_, summand, columns, device + m, device + m + n + k);
        const double* fetched = stream_.fetch(sums).column<double>(0);
        host.assign(fetched, fetched + sums.rows);
        const std::span<const double> all(host);
        return {all.first(m), all.subspan(m, n), all.subspan(m + n, k), all.last(k)};
    }

    Stream& stream_;
    std::vector<double> squares_;
    std::vector<double> magnitudes_;
};

std::byte* blocks_memory(const Stream& stream) { return stream.spare() + int8_norms_bytes(stream.setup()); }

std::optional<Int8Plan> plan_for(const Stream& stream, const Product& product, int moduli) {
    const StreamSetup& setup = stream.setup();
    return moduli == 0 ? std::nullopt
                       : plan_int8(setup.rates, product.shape(), product.part, setup.type, moduli,
                                   setup.spare_bytes() - int8_norms_bytes(setup));
}

/// Balances the operands, and finishes their norms. Returns 0 if no moduli meet the tolerance.
int choose_moduli(Stream& stream, const Product& product, const Tolerance& tolerance, Operands& operands,
                  LineSums squares) {
    const Scalar type = product.c.type;
    if (const auto weights = balancing_weights(squares.left_depth, squares.right_depth); !weights.empty()) {
        operands.weigh(weights);
        squares = operands.squares();
    }
    operands.finish();
    if (!tolerance.entrywise) {
        return moduli_for(normwise_demand(squares, product.shape(), tolerance), type);
    }
    // Multiplying the magnitudes costs as much as two moduli.
    const int enough =
        moduli_for(entrywise_demand_bound(squares, operands.magnitudes(), product.shape().depth), type);
    if (enough != 0 && enough <= usual_moduli(type) + 1) {
        return enough;
    }
    const auto plan = plan_for(stream, product, usual_moduli(type));
    return plan ? moduli_for(entrywise_demand(stream, product, operands.rows, operands.columns, plan->block,
                                              blocks_memory(stream)),
                             type)
                : 0;
}

void multiply_blocks(Stream& stream, const Product& product, const Operands& operands, const Int8Plan& plan,
                     int moduli) {
    const auto [m, n, k] = plane_shape(plan.block, plan.scheme);
    ResidueProduct residues{.type = product.c.type,
                            .scheme = plan.scheme,
                            .moduli = moduli,
                            .fused = stream.setup().rates.fused_int8,
                            .left = blocks_memory(stream)};
    residues.has_real_diagonal = product.is_hermitian();
    residues.right = residues.left + residues.planes() * k * m;
    residues.products = residues.right + residues.planes() * k * n;
    for (const Span across : split({0, product.c.columns}, plan.block.columns)) {
        const Vectors columns = operands.columns.some(across);
        const Index top = product.part == Part::all ? 0 : across.begin;
        for (const Span down : split({top, product.c.rows}, plan.block.rows)) {
            const Vectors rows = operands.rows.some(down);
            residues.shape = plane_shape({down.size(), across.size(), rows.depth()}, plan.scheme);
            residues.diagonal = diagonal_of(product.part, down, across);
            if (down.begin == top) {
                to_residues(stream, columns, Side::right, residues);
            }
            to_residues(stream, rows, Side::left, residues);
            multiply_residues(stream, residues);
            rebuild(stream, residues, rows, columns, product.alpha, product.beta, product.c(down, across));
        }
    }
}

/// What is left of a product without its zero lines, if anything is.
std::optional<Product> trimmed(Stream& stream, Product product, const Support& support) {
    if (product.beta == 0) {
        fill_part(stream, product.part, product.c, 0);
        product.beta = 1;
    }
    if (support.empty()) {
        return std::nullopt;
    }
    return product.some(support.rows, support.columns, support.depth);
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
        check(libraries().cublasGemmEx_64(
                  stream.cublas(), CUBLAS_OP_T, CUBLAS_OP_N, m, std::min(n, m + product.diagonal), k, &one,
                  product.left + plane * m * k, CUDA_R_8I, k, product.right + plane * n * k, CUDA_R_8I, k,
                  &zero, product.products + 4 * plane * m * n, CUDA_R_32I, m, CUBLAS_COMPUTE_32I,
                  CUBLAS_GEMM_DEFAULT),
              "multiply residues");
    }
}

std::optional<Product> int8_gemm(Stream& stream, const Product& product, const Tolerance& tolerance,
                                 GpuFlops& flops) {
    if (!prefers_int8(stream.setup(), product.shape(), product.part) ||
        !plan_for(stream, product, usual_moduli(product.c.type))) {
        return product;
    }
    Operands operands(stream, product);
    const LineSums squares = operands.squares();
    const std::optional<Support> support = support_of(squares);
    if (!support) {
        return product;
    }
    // What is left is measured again, so trimming must save more than that costs.
    const auto [m, n, k] = product.shape();
    const auto [rows, columns, depth] = support->shape();
    if (product_flops(rows, columns, depth) < 0.9 * product_flops(m, n, k) &&
        (product.beta == 0 || product.beta == 1)) {
        const std::optional<Product> rest = trimmed(stream, product, *support);
        flops.skipped += product.flops() - (rest ? rest->flops() : 0);
        return rest ? int8_gemm(stream, *rest, tolerance, flops) : std::nullopt;
    }
    const int moduli = choose_moduli(stream, product, tolerance, operands, squares);
    const std::optional<Int8Plan> plan = plan_for(stream, product, moduli);
    if (!plan) {
        return product;
    }
    multiply_blocks(stream, product, operands, *plan, moduli);
    flops.int8 += product.flops();
    flops.moduli += product.flops() * moduli;
    return std::nullopt;
}

} // namespace tileinv::cuda
