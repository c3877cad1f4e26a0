// What a check measures of a result. docs/accuracy.md defines each figure.
#pragma once

#include "checks/fingerprint.hpp"
#include "checks/row_sums.hpp"
#include "checks/scaling.hpp"
#include "runtime/result_check.hpp"

#include <cmath>

namespace tileinv {

constexpr double largest_condition = 0.1 / unit_roundoff(Scalar::float64);
/// Of the residual and of the error.
constexpr double largest_error = 0.1;
constexpr double quiet_error = 1e-6;

struct Figures {
    double residual = 0;     ///< of the scaled matrices
    double error = 0;        ///< in the user's units, relative to the result's norm
    double condition = 0;    ///< of the scaled matrix
    double inverse_norm = 0; ///< likewise
    /// How far the column scales are from those under which `error` would be least.
    double mismatch = 1;

    bool finite() const { return std::isfinite(residual) && std::isfinite(condition); }
    bool passes() const {
        return residual < largest_error && error < largest_error && condition < largest_condition;
    }
};

/// The size of each row of a result, from which better scales follow.
struct RowSizes {
    std::vector<double> result;         ///< in the user's units
    std::vector<double> scaled_inverse; ///< of the scaled matrix's inverse
};

struct Measurement {
    Figures figures;
    RowSizes rows;
};

/// Adds up the figures of an inverse X = C X̂ R, row by row.
///
/// With F = X̂ Â - I, X errs by about C F C⁻¹ X. Noise that is harmless in X̂ can thus be most of X.
class InverseFigures {
public:
    explicit InverseFigures(double largest_scale) : inverse_of_largest_scale_(reciprocal_of(largest_scale)) {}

    /// Takes a row's entry of C, its sum of squares in F, its sum of magnitudes in X̂, and its largest in X.
    void add(double scale, double squared_residual, double scaled_sum, double largest) {
        // Probes cannot see less than their own rounding.
        constexpr double least = unit_roundoff(Scalar::float64);
        const double weight = scale * inverse_of_largest_scale_;
        squares_ += squared_residual;
        weighted_squares_ += weight * weight * std::max(squared_residual, least * least);
        inverse_norm_ = std::max(inverse_norm_, scaled_sum);
        largest_ = std::max(largest_, largest);
        const double over_scale = largest * reciprocal_of(scale);
        most_over_scale_ = std::max(most_over_scale_, over_scale);
        least_over_scale_ = std::min(least_over_scale_, over_scale);
    }

    Figures finish(double matrix_norm) const {
        return {.residual = std::sqrt(squares_),
                .error = std::sqrt(weighted_squares_) *
                         (most_over_scale_ / (largest_ * inverse_of_largest_scale_)),
                .condition = inverse_norm_ * matrix_norm,
                .inverse_norm = inverse_norm_,
                .mismatch = most_over_scale_ / least_over_scale_};
    }

private:
    double inverse_of_largest_scale_;
    double squares_ = 0;
    double weighted_squares_ = 0;
    double inverse_norm_ = 0;
    double largest_ = 0;
    double most_over_scale_ = 0;
    double least_over_scale_ = INFINITY;
};

/// Measures an inverse from its columns as they come, against the matrix that was scanned.
class InverseCheck {
public:
    /// `a` is read only once columns come.
    InverseCheck(const Fingerprint& a, Index n) : a_(a), sums_(n) {}

    void add(const ResultColumns& columns, int threads);
    Measurement finish(Ranks& ranks);

private:
    const Fingerprint& a_;
    RowSums sums_;
};

/// Watches a result for what rounding it to single precision would overflow or flush to zero.
class Narrowing {
public:
    Narrowing(Scalar arithmetic, Scalar output) : narrows_(is_single(output) && !is_single(arithmetic)) {}

    void add(Block columns, int threads);
    /// For the largest magnitudes in lines of the result.
    void add(std::span<const double> largest);
    void combine(Ranks& ranks);

    bool overflows() const { return narrows_ && largest_ > std::numeric_limits<float>::max(); }
    bool underflows() const { return narrows_ && least_ < std::numeric_limits<float>::min(); }
    double roundoff() const { return narrows_ ? unit_roundoff(Scalar::float32) : 0; }

private:
    bool narrows_;
    double largest_ = 0;
    double least_ = INFINITY; ///< of the lines that are not zero
};

} // namespace tileinv
