// How a product is cut into products of residues, and how long that takes.
#pragma once

#include "codelets/gemm_rates.hpp"
#include "codelets/int8/moduli.hpp"
#include "codelets/product.hpp"

#include <optional>

namespace tileinv {

/// Residues are exact, so Strassen's seven products of halves cost no accuracy.
enum class Scheme { plain, strassen };

constexpr int terms_of(Scheme scheme) { return scheme == Scheme::strassen ? 7 : 1; }
/// The pieces that it cuts each dimension into.
constexpr int halves_of(Scheme scheme) { return scheme == Scheme::strassen ? 2 : 1; }
/// The products of residues for each modulus.
constexpr int planes_a_modulus(Scheme scheme, Scalar type) {
    return terms_of(scheme) * static_cast<int>(parts_of(type));
}

/// The deepest product whose residues' sums fit 32 bits with room to combine four.
constexpr Index deepest_int8_product = 16384;

/// A plane of residues is padded to multiples of these.
constexpr Index plane_vector_unit = 256;
constexpr Index plane_depth_unit = 128;

/// Larger blocks gain nothing.
constexpr Index most_block_rows = 4096;
constexpr Index most_block_columns = 16384;
/// Narrower products lose more by converting Strassen's sums than they save.
constexpr Index narrowest_strassen = 5120;

/// The depth that a stream's spare memory is sized for, with tiles of this width.
constexpr Index int8_depth_for(Index width) { return std::clamp(width, leaf_width, deepest_int8_product); }

/// Of each product of residues.
inline ProductShape plane_shape(ProductShape shape, Scheme scheme) {
    const Index halves = halves_of(scheme);
    return {round_up(ceil_div(shape.rows, halves), plane_vector_unit),
            round_up(ceil_div(shape.columns, halves), plane_vector_unit),
            round_up(ceil_div(shape.depth, halves), plane_depth_unit)};
}

/// The blocks of a product that are multiplied at a time.
struct Int8Plan {
    Scheme scheme;
    ProductShape block;
    double seconds; ///< for the whole product
};

/// The fastest plan that fits in `limit` bytes.
std::optional<Int8Plan> plan_int8(const GemmRates& rates, ProductShape shape, Part part, Scalar type,
                                  int moduli, Index limit);

/// The bytes for blocks of this shape.
Index int8_bytes_for(const GemmRates& rates, ProductShape block, Scalar type, Scheme scheme, int moduli);
/// The bytes that a stream keeps beside the blocks, for its operands' norms.
Index int8_norms_bytes(const StreamSetup& setup);

/// The equal depths that a stream cuts a product into, since its spare memory is sized for one tile's.
Index int8_depth(const StreamSetup& setup, Index depth);

/// Of a product with the usual moduli on a stream's INT8 gemm: infinite if it has none, or no room for it.
double int8_seconds(const StreamSetup& setup, ProductShape shape, Part part = Part::all);
/// Whether a stream should try its INT8 gemm on a product.
bool prefers_int8(const StreamSetup& setup, ProductShape shape, Part part = Part::all);

/// The widest triangle that a stream leaves to floating point. Where that is slow, it is narrow.
Index floating_triangle_width(const StreamSetup& setup);

} // namespace tileinv
