#pragma once

#include "codelets/blas.hpp"

#include <bit>

namespace tileinv {

/// The power of two that brings a magnitude into [0.5, 1), or as near as a normal double can. 1 for 0.
inline double scale_for(double magnitude) {
    const std::int64_t exponent = std::bit_cast<std::int64_t>(magnitude) >> 52;
    return magnitude == 0 ? 1 : std::bit_cast<double>(std::max<std::int64_t>(2045 - exponent, 1) << 52);
}

/// Of such a power of two, without a division.
inline double reciprocal_of(double scale) {
    return std::bit_cast<double>((std::int64_t{2046} << 52) - std::bit_cast<std::int64_t>(scale));
}

/// The largest of some scales over the least.
inline double spread_of(std::span<const double> scales) {
    const auto [least, most] = std::ranges::minmax(scales);
    return most / least;
}

/// Likewise for the ratios of two lists of scales.
inline double spread_between(std::span<const double> these, std::span<const double> those) {
    std::vector<double> ratios(these.size());
    std::ranges::transform(these, those, ratios.begin(), std::divides());
    return spread_of(ratios);
}

/// Column scales to take in place of those from the columns' largest entries. The rows' follow from them.
struct ScaleHint {
    std::vector<double> columns;
    /// Shrinks rows at random, by up to 8. That breaks the rare orders of pivots under which entries grow.
    bool jitters_rows = false;
};

/// The sweeps factor R A C, for diagonal matrices of powers of two.
struct Scaling {
    std::vector<double> rows;
    std::vector<double> columns;
    Tolerance tolerance; ///< what that matrix needs of its products
};

} // namespace tileinv
