// How a product is cut into products of residues, and how long that takes.
#pragma once

#include "codelets/gemm_rates.hpp"

#include <optional>

namespace tileinv {

/// Residues are exact, so Strassen's seven products of halves cost no accuracy. A complex product takes
/// three.
enum class Scheme { real, complex, strassen };

constexpr int terms_of(Scheme scheme) {
    return scheme == Scheme::real ? 1 : scheme == Scheme::complex ? 3 : 7;
}
/// The pieces that it cuts each dimension into.
constexpr int halves_of(Scheme scheme) { return scheme == Scheme::strassen ? 2 : 1; }

/// With one more, scaled entries would not fit 64-bit integers.
constexpr int most_moduli = 16;
/// What well-scaled operands need.
constexpr int usual_moduli(Scalar type) { return is_single(type) ? 7 : 14; }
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

struct ProductShape {
    Index rows;
    Index columns;
    Index depth;

    /// Of each product of residues.
    ProductShape of_planes(Scheme scheme) const {
        const Index halves = halves_of(scheme);
        return {round_up(ceil_div(rows, halves), plane_vector_unit),
                round_up(ceil_div(columns, halves), plane_vector_unit),
                round_up(ceil_div(depth, halves), plane_depth_unit)};
    }
};

/// The blocks of a product that are multiplied at a time.
struct Int8Plan {
    Scheme scheme;
    ProductShape block;
    Index planes;
    Index bytes;    ///< of the blocks' residues and their products
    double seconds; ///< for the whole product
};

/// The fastest plan that fits in `limit` bytes.
std::optional<Int8Plan> plan_int8(const GemmRates& rates, ProductShape shape, Scalar type, int moduli,
                                  Index limit);

/// The bytes for blocks of this shape, with one modulus to spare.
Index int8_bytes_for(const GemmRates& rates, ProductShape block, Scalar type, bool strassen);

/// The equal depths that a stream cuts a product into, since its spare memory is sized for one tile's.
Index int8_depth(const StreamSetup& setup, Index depth);

/// Of a well-scaled product on a stream's INT8 gemm: infinite if it has none, or no room for it.
double int8_seconds(const StreamSetup& setup, ProductShape shape);

} // namespace tileinv
