#pragma once

#include "algorithms/kept_factors.hpp"

namespace tileinv {

/// A second estimate of a solution's error, which no choice of units changes: ‖ C |Â⁻¹| |L| |U| |x̂| ‖
/// roundings.
///
/// A solve's own estimate spreads the residual over all rows, which in mixed units can be far too gloomy, and
/// kept factors cannot try other scales. This takes four more passes over them. `rows` bounds each row of the
/// solution's columns, each brought to about 1.
double error_from_sensitivity(Job& job, const KeptFactors& kept, Op op, std::span<const double> rows);

} // namespace tileinv
