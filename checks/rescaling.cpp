#include "checks/rescaling.hpp"

namespace tileinv {

namespace {

constexpr std::size_t most_tries = 10;
/// Up to this order another try costs so little that even a quiet result gets one, if it has lost many
/// digits.
constexpr Index largest_cheap_order = 1024;
constexpr double magnification_at_fault = 100;
/// Scales that are closer than this factor choose much the same pivots.
constexpr double least_change = 64;

double tolerable_error(Index n, Scalar arithmetic) {
    return n <= largest_cheap_order ? std::min(1e6 * unit_roundoff(arithmetic), quiet_error) : quiet_error;
}

double badness_of(const std::optional<Measurement>& measured) {
    if (!measured || !measured->figures.finite()) {
        return INFINITY;
    }
    return measured->figures.passes() ? measured->figures.error : 1;
}

std::vector<double> exponents_of(std::span<const double> values) {
    std::vector<double> exponents(values.size());
    std::ranges::transform(values, exponents.begin(), [](double value) { return std::log2(value); });
    return exponents;
}

/// As exponents: a step towards the Perron vector of |A⁻¹| |A|, which gives the least condition number of all
/// scales.
std::vector<double> perron_step(const RowSizes& rows, std::span<const double> scales) {
    std::vector<double> stepped = exponents_of(rows.scaled_inverse);
    // A row of the scaled inverse that is less than 1 has cancelled, since no entry of the matrix is more.
    std::ranges::transform(stepped, exponents_of(scales), stepped.begin(),
                           [](double row, double scale) { return std::max(row, 0.0) + scale; });
    return stepped;
}

/// Likewise: the sizes of the result's rows, or that step where it is more.
std::vector<double> suggested_by(const RowSizes& rows, std::span<const double> scales) {
    std::vector<double> own = exponents_of(rows.result);
    const std::vector<double> stepped = perron_step(rows, scales);
    const double gap = std::ranges::max(stepped) - std::ranges::max(own);
    std::ranges::transform(own, stepped, own.begin(), [gap](double a, double b) {
        return std::isfinite(gap) ? std::max(a + gap, b) : b;
    });
    return own;
}

} // namespace

bool is_magnified(const Figures& figures, Index n, Scalar arithmetic) {
    return figures.error > tolerable_error(n, arithmetic) &&
           figures.error > magnification_at_fault * figures.residual;
}

bool may_gain_by_rescaling(const Figures& figures, Index n, Scalar arithmetic) {
    // The rows of a random matrix's inverse already differ by up to 1,000.
    const double least_mismatch = n <= largest_cheap_order ? 4096 : 1e6;
    return !figures.passes() || is_magnified(figures, n, arithmetic) ||
           (figures.error > std::max(tolerable_error(n, arithmetic), 1e6 * unit_roundoff(arithmetic)) &&
            figures.mismatch > least_mismatch);
}

bool shows_cancellation(const Measurement& measured, const Fingerprint& a, Scalar arithmetic) {
    double size = 0;
    for (const double row : measured.rows.scaled_inverse) {
        size = std::hypot(size, row);
    }
    // A stable method leaves about a fifth of the first, and none gets far below the second.
    const double stable = std::max(1.4 * size * a.norm, 12 * std::sqrt(static_cast<double>(a.rows())));
    return !(measured.figures.residual <= stable * unit_roundoff(arithmetic));
}

/// Scales that leave room on both sides of the scaled entries, with the first try's as the yardstick.
std::vector<double> Rescaling::in_range(std::vector<double> exponents) const {
    constexpr double largest_exponent = 1000;
    const std::vector<double> first = exponents_of(tries_[0].hint.columns);
    double shift = INFINITY;
    for (std::size_t j = 0; j < first.size(); ++j) {
        shift = std::min({shift, first[j] + headroom_ - exponents[j], largest_exponent - exponents[j]});
    }
    for (double& exponent : exponents) {
        exponent = std::exp2(std::floor(std::max(exponent + shift, -largest_exponent)));
    }
    return exponents;
}

std::optional<ScaleHint> Rescaling::untried(const Scan& scan,
                                            const std::optional<Measurement>& measured) const {
    std::vector<std::vector<double>> candidates;
    if (measured && measured->figures.finite()) {
        candidates.push_back(suggested_by(measured->rows, scan.column_scales));
        if (!measured->figures.passes()) {
            candidates.push_back(perron_step(measured->rows, scan.column_scales));
        }
    }
    // With nothing to go by: the rows' scales alone, then half of the columns' too.
    if (std::ranges::min(tries_, {}, &Try::badness).badness >= 1) {
        candidates.emplace_back(scan.column_scales.size(), 0);
        candidates.push_back(exponents_of(tries_[0].hint.columns));
        std::ranges::for_each(candidates.back(), [](double& exponent) { exponent /= 2; });
    }
    // The first try may have ended only for lack of range, or at a zero pivot, which later ones lift.
    if (tries_.size() == 1 && std::isinf(tries_[0].badness) &&
        (scan.vanished_row() < scan.rows() ||
         spread_of(scan.row_scales) * spread_of(scan.column_scales) > least_change * least_change)) {
        return ScaleHint{in_range(candidates[0])};
    }
    for (std::vector<double>& exponents : candidates) {
        std::vector<double> columns = in_range(std::move(exponents));
        const auto is_near = [&](const Try& old) {
            return spread_between(columns, old.hint.columns) <= least_change;
        };
        if (std::isfinite(std::ranges::max(columns)) && std::ranges::none_of(tries_, is_near)) {
            return ScaleHint{std::move(columns), tries_.back().hint.jitters_rows};
        }
    }
    return std::nullopt;
}

std::optional<ScaleHint> Rescaling::after(const Scan& scan, const std::optional<Measurement>& measured,
                                          double growth) {
    const Index n = scan.rows();
    const double badness = badness_of(measured);
    const bool grew = growth > 16 * static_cast<double>(n) && badness > tolerable_error(n, arithmetic_);
    const bool doubtful = !measured || grew || may_gain_by_rescaling(measured->figures, n, arithmetic_);
    if (repeating_best_ || (!doubtful && tries_.empty())) {
        return std::nullopt;
    }
    if (tries_.empty() && !is_single(arithmetic_)) {
        headroom_ = scan.vanished_row() < n ? 500 : 256;
    }
    tries_.push_back({{scan.column_scales, scan.jitters_rows()}, badness});
    if (doubtful && tries_.size() < most_tries) {
        if (grew && !scan.jitters_rows()) {
            return ScaleHint{scan.column_scales, true};
        }
        if (auto hint = untried(scan, measured)) {
            return hint;
        }
    }
    const Try best = std::ranges::min(tries_, {}, &Try::badness);
    repeating_best_ = badness >= 1 ? best.badness < badness : 4 * best.badness < badness;
    return repeating_best_ ? std::optional(best.hint) : std::nullopt;
}

} // namespace tileinv
