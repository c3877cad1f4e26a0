#include "codelets/int8/plan.hpp"

#include <cmath>

namespace tileinv {

namespace {

constexpr double seconds_a_launch = 6e-6;
/// Measuring the operands and waiting for the result.
constexpr double seconds_to_measure = 40e-6;
/// Writing a product of residues takes as long as this much more depth.
constexpr Index epilogue_depth = 256;
/// Strassen's sums of two scaled entries must fit 64 bits too.
constexpr double largest_strassen_norm = 0x1p62;

double share_of(Part part) { return part == Part::all ? 1 : 0.5; }

double seconds_of(const GemmRates& rates, ProductShape shape, Part part, Scalar type, Index planes,
                  const Int8Plan& plan) {
    const auto down = static_cast<double>(ceil_div(shape.rows, plan.block.rows));
    const auto across = static_cast<double>(ceil_div(shape.columns, plan.block.columns));
    const auto [m, n, k] = plane_shape({shape.rows, plan.block.columns, shape.depth}, plan.scheme);
    const auto operands = static_cast<double>(
        2 * (shape.rows + plan.block.columns) * shape.depth * size_of(type) + planes * k * (m + n));
    const auto result = static_cast<double>(2 * shape.rows * plan.block.columns * size_of(type) +
                                            planes * rates.int8_product_bytes() * m * n);
    const auto launches = static_cast<double>(rates.fused_int8 ? 5 : 2 + 2 * planes);
    return seconds_to_measure +
           across * (share_of(part) * product_flops(planes * m, n, k + epilogue_depth) / rates.int8_ops +
                     (operands + share_of(part) * result) / rates.memory_bytes +
                     down * launches * seconds_a_launch);
}

std::optional<Int8Plan> plan_for(Scheme scheme, const GemmRates& rates, ProductShape shape, Part part,
                                 Scalar type, int moduli, Index limit) {
    const Index unit = halves_of(scheme) * plane_vector_unit;
    const auto evenly = [&](Index length, Index pieces) { return round_up(ceil_div(length, pieces), unit); };
    Index across = ceil_div(shape.columns, most_block_columns);
    // A shallow or narrow product takes more rows at a time, so that its launches stay long.
    const Index tallest =
        most_block_rows * std::clamp<Index>((Index{32} << 20) / (shape.columns * shape.depth), 1, 16);
    ProductShape block{evenly(shape.rows, ceil_div(shape.rows, tallest)), evenly(shape.columns, across),
                       shape.depth};
    // Each block of columns converts the left operand again, so rows shrink first.
    while (int8_bytes_for(rates, block, type, scheme, moduli) > limit) {
        if (block.rows > unit && 6 * block.rows > block.columns) {
            block.rows -= round_up(block.rows / 8, unit);
        } else if (block.columns > unit) {
            block.columns = evenly(shape.columns, ++across);
        } else {
            return std::nullopt;
        }
    }
    Int8Plan plan{scheme, block, 0};
    plan.seconds = seconds_of(rates, shape, part, type, moduli * planes_a_modulus(scheme, type), plan);
    return plan;
}

} // namespace

std::optional<Int8Plan> plan_int8(const GemmRates& rates, ProductShape shape, Part part, Scalar type,
                                  int moduli, Index limit) {
    const auto plain = plan_for(Scheme::plain, rates, shape, part, type, moduli, limit);
    if (!plain || part != Part::all || Moduli::first(moduli, type).norm > largest_strassen_norm) {
        return plain;
    }
    const auto halved = plan_for(Scheme::strassen, rates, shape, part, type, moduli, limit);
    return halved && halved->seconds < plain->seconds ? halved : plain;
}

Index int8_bytes_for(const GemmRates& rates, ProductShape block, Scalar type, Scheme scheme, int moduli) {
    const auto [m, n, k] = plane_shape(block, scheme);
    return moduli * planes_a_modulus(scheme, type) * (k * (m + n) + rates.int8_product_bytes() * m * n);
}

Index int8_norms_bytes(const StreamSetup& setup) { return 2 * setup.staging_bytes(); }

Index int8_depth(const StreamSetup& setup, Index depth) {
    const Index deepest = int8_depth_for(setup.width);
    return round_up(ceil_div(depth, ceil_div(depth, deepest)), plane_depth_unit);
}

double int8_seconds(const StreamSetup& setup, ProductShape shape, Part part) {
    if (setup.gemm == Gemm::native || setup.rates.int8_ops == 0) {
        return INFINITY;
    }
    const Index depth = int8_depth(setup, shape.depth);
    const auto plan = plan_int8(setup.rates, {shape.rows, shape.columns, depth}, part, setup.type,
                                usual_moduli(setup.type), setup.spare_bytes() - int8_norms_bytes(setup));
    return plan ? plan->seconds * static_cast<double>(ceil_div(shape.depth, depth)) : INFINITY;
}

bool prefers_int8(const StreamSetup& setup, ProductShape shape, Part part) {
    const auto [m, n, k] = shape;
    return setup.gemm == Gemm::int8 || int8_seconds(setup, shape, part) <
                                           share_of(part) * setup.rates.native_seconds(m, n, k, setup.type);
}

Index floating_triangle_width(const StreamSetup& setup) {
    Index width = leaf_width;
    while (width > plane_vector_unit && prefers_int8(setup, {setup.height / 2 + 1, width / 2, width / 2})) {
        width /= 2;
    }
    return width;
}

} // namespace tileinv
