#include "codelets/int8_plan.hpp"

#include <cmath>

namespace tileinv {

namespace {

constexpr double seconds_a_launch = 6e-6;
/// Measuring the operands and waiting for the result.
constexpr double seconds_to_measure = 40e-6;
/// Writing a product of residues takes as long as this much more depth.
constexpr Index epilogue_depth = 256;

Scheme plain_scheme(Scalar type) { return is_complex(type) ? Scheme::complex : Scheme::real; }

Index bytes_of(const GemmRates& rates, ProductShape block, Scheme scheme, Index planes) {
    const auto [m, n, k] = block.of_planes(scheme);
    return planes * (k * (m + n) + rates.int8_product_bytes() * m * n);
}

double seconds_of(const GemmRates& rates, ProductShape shape, Scalar type, const Int8Plan& plan) {
    const auto down = static_cast<double>(ceil_div(shape.rows, plan.block.rows));
    const auto across = static_cast<double>(ceil_div(shape.columns, plan.block.columns));
    const auto [m, n, k] = ProductShape{shape.rows, plan.block.columns, shape.depth}.of_planes(plan.scheme);
    const Index entries = (shape.rows + plan.block.columns) * shape.depth + shape.rows * plan.block.columns;
    const Index moved =
        2 * entries * size_of(type) + plan.planes * (k * (m + n) + rates.int8_product_bytes() * m * n);
    const auto launches = static_cast<double>(rates.fused_int8 ? 5 : 2 + 2 * plan.planes);
    return seconds_to_measure +
           across * (product_flops(plan.planes * m, n, k + epilogue_depth) / rates.int8_ops +
                     static_cast<double>(moved) / rates.memory_bytes + down * launches * seconds_a_launch);
}

std::optional<Int8Plan> plan_for(Scheme scheme, const GemmRates& rates, ProductShape shape, Scalar type,
                                 int moduli, Index limit) {
    const Index unit = halves_of(scheme) * plane_vector_unit;
    const Index planes = Index{moduli} * terms_of(scheme);
    const auto evenly = [&](Index length, Index pieces) { return round_up(ceil_div(length, pieces), unit); };
    Index across = ceil_div(shape.columns, most_block_columns);
    ProductShape block{std::min(most_block_rows, evenly(shape.rows, 1)), evenly(shape.columns, across),
                       shape.depth};
    // Each block of columns converts the left operand again, so rows shrink first.
    while (bytes_of(rates, block, scheme, planes) > limit) {
        if (block.rows > unit && 6 * block.rows > block.columns) {
            block.rows = round_up(block.rows / 2, unit);
        } else if (block.columns > unit) {
            block.columns = evenly(shape.columns, ++across);
        } else {
            return std::nullopt;
        }
    }
    Int8Plan plan{scheme, block, planes, bytes_of(rates, block, scheme, planes), 0};
    plan.seconds = seconds_of(rates, shape, type, plan);
    return plan;
}

} // namespace

std::optional<Int8Plan> plan_int8(const GemmRates& rates, ProductShape shape, Scalar type, int moduli,
                                  Index limit) {
    const auto plain = plan_for(plain_scheme(type), rates, shape, type, moduli, limit);
    // Strassen's sums of two scaled entries need a spare bit.
    if (!plain || is_complex(type) || moduli == most_moduli) {
        return plain;
    }
    const auto halved = plan_for(Scheme::strassen, rates, shape, type, moduli, limit);
    return halved && halved->seconds < plain->seconds ? halved : plain;
}

Index int8_bytes_for(const GemmRates& rates, ProductShape block, Scalar type, bool strassen) {
    const Scheme scheme = strassen && !is_complex(type) ? Scheme::strassen : plain_scheme(type);
    return bytes_of(rates, block, scheme, Index{usual_moduli(type) + 1} * terms_of(scheme));
}

Index int8_depth(const StreamSetup& setup, Index depth) {
    const Index deepest = int8_depth_for(setup.width);
    return round_up(ceil_div(depth, ceil_div(depth, deepest)), plane_depth_unit);
}

double int8_seconds(const StreamSetup& setup, ProductShape shape) {
    if (setup.gemm == Gemm::native || setup.rates.int8_ops == 0) {
        return INFINITY;
    }
    const Index depth = int8_depth(setup, shape.depth);
    const auto plan = plan_int8(setup.rates, {shape.rows, shape.columns, depth}, setup.type,
                                usual_moduli(setup.type), setup.spare_bytes());
    return plan ? plan->seconds * static_cast<double>(ceil_div(shape.depth, depth)) : INFINITY;
}

} // namespace tileinv
