#pragma once

#include "codelets/blas.hpp"

#include <bit>

namespace tileinv {

/// The power of two that brings a magnitude into [0.5, 1), or as near as a normal double can. 1 for 0.
inline double scale_for(double magnitude) {
    const std::int64_t exponent = std::bit_cast<std::int64_t>(magnitude) >> 52;
    return magnitude == 0 ? 1 : std::bit_cast<double>(std::max<std::int64_t>(2045 - exponent, 1) << 52);
}

/// The largest of some scales over the least.
inline double spread_of(std::span<const double> scales) {
    const auto [least, most] = std::ranges::minmax(scales);
    return most / least;
}

/// The sweeps factor R A C, for diagonal matrices of powers of two.
struct Scaling {
    std::vector<double> rows;
    std::vector<double> columns;
    Tolerance tolerance; ///< what that matrix needs of its products
};

} // namespace tileinv
