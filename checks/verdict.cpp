#include "checks/verdict.hpp"

#include "tiles/text.hpp"

#include <numbers>

namespace tileinv {

namespace {

const char* wider(Scalar type) { return name(scalar_with(is_complex(type), false)); }

std::string likely_cause(const Subject& subject, const Figures& figures, bool grew) {
    if (grew) {
        return "pivot growth, which defeats partial pivoting on this matrix. Try its transpose, or reorder "
               "its columns";
    }
    if (figures.residual < quiet_error) {
        return "that the result is far more sensitive in the matrix's own units than after scaling";
    }
    if (is_single(subject.arithmetic)) {
        return "that the matrix is singular or nearly so in single precision. Use --precision double";
    }
    return "a nearly singular matrix. --shift regularises it";
}

} // namespace

void refuse_singular(const Subject& subject, const std::string& evidence) {
    const std::string gaps = subject.matrix.gaps();
    fail<SingularError>("{} is singular to working precision: {}.{}{}", subject.matrix.label, evidence,
                        gaps.empty() ? "" : " " + gaps,
                        subject.like_covariance ? std::string(" ") + singular_covariance_advice : "");
}

void refuse_too_large(Scalar arithmetic, Scalar output) {
    if (!is_single(arithmetic) && !is_single(output)) {
        fail<SingularError>("the result is too large for {}: scale the matrix", name(output));
    }
    fail<SingularError>("the result is too large for {}: ask for {} ({})",
                        name(scalar_with(is_complex(output), true)), wider(output),
                        is_single(arithmetic) ? "--precision double" : "--output-type");
}

namespace {

void refuse_failed(const Subject& subject, const Figures& figures, std::span<const Complex> pivots,
                   Scalar output) {
    // The scaled matrix's entries are at most 1.
    const double roundoff = unit_roundoff(subject.arithmetic);
    const bool vanished =
        std::ranges::any_of(pivots, [&](Complex pivot) { return std::abs(pivot) < 100 * roundoff; });
    const bool grew = std::ranges::any_of(pivots, [](Complex pivot) { return std::abs(pivot) > 1e8; });
    if (!figures.finite() && !grew) {
        vanished ? refuse_singular(subject, "a pivot is zero to rounding")
                 : refuse_too_large(subject.arithmetic, output);
    }
    if (figures.condition >= largest_condition && !grew) {
        refuse_singular(subject,
                        fmt::format("its condition number is {:.1e} after scaling", figures.condition));
    }
    fail<SingularError>("the result failed its check, with a residual of {:.1e} and an error of up to "
                        "{:.1e}. The likely cause is {}.",
                        figures.residual, figures.error, likely_cause(subject, figures, grew));
}

} // namespace

void judge(const Subject& subject, const Figures& figures, std::span<const Complex> pivots, bool force,
           Report& report) {
    report.residual = figures.residual;
    report.error = figures.error;
    report.condition = figures.condition;
    if (!figures.passes()) {
        try {
            refuse_failed(subject, figures, pivots, report.type);
        } catch (const SingularError& error) {
            if (!force || !figures.finite()) {
                throw;
            }
            report.passed = false;
            report.warnings.push_back(fmt::format("written only by force: {}", error.what()));
            return;
        }
    }
    if (figures.error >= quiet_error) {
        report.warnings.push_back(digits_warning(figures.error));
    }
    if (is_singular_as_stored(figures.inverse_norm, subject.matrix.type)) {
        report.warnings.push_back(stored_precision_warning(subject.matrix.label, subject.matrix.type));
    }
}

void judge(const Narrowing& narrowing, Report& report) {
    if (narrowing.overflows()) {
        refuse_too_large(Scalar::float64, report.type);
    }
    if (narrowing.underflows()) {
        fail<SingularError>("part of the result is too small for {}: ask for {} (--output-type)",
                            name(report.type), wider(report.type));
    }
    report.error += narrowing.roundoff();
}

void judge_part(double error, Report& report) {
    std::erase(report.warnings, digits_warning(std::exchange(report.error, error)));
    if (report.passed && error >= quiet_error) {
        report.warnings.push_back(error < largest_error
                                      ? digits_warning(error)
                                      : "this part is so small beside the rest of the inverse that the check "
                                        "vouches for none of its digits");
    }
}

bool may_be_judged_otherwise(const Figures& figures, const MatrixInfo& a) {
    const double margin = 4 * std::sqrt(static_cast<double>(a.rows));
    return 5 * figures.residual >= largest_error || margin * figures.condition >= largest_condition ||
           is_singular_as_stored(margin * figures.inverse_norm, a.type);
}

void adopt_verdict(const Report& inverse, Report& report) {
    report.condition = inverse.condition;
    report.passed = report.passed && inverse.passed;
    // Its warning of digits is about the inverse.
    for (const std::string& warning : inverse.warnings) {
        if (warning != digits_warning(inverse.error) && std::ranges::count(report.warnings, warning) == 0) {
            report.warnings.push_back(warning);
        }
    }
}

std::string digits_warning(double error) {
    const double digits = std::floor(-std::log10(error));
    return fmt::format("the check vouches for only {:.0f} {} of the result: its error is at most about "
                       "{:.1e} of its norm, and often far less",
                       digits, digits == 1 ? "digit" : "digits", error);
}

bool is_singular_as_stored(double inverse_norm, Scalar stored) {
    return is_single(stored) && inverse_norm * unit_roundoff(stored) >= 0.02;
}

std::string stored_precision_warning(const std::string& label, Scalar stored) {
    return fmt::format("{} is singular, or nearly so, to the precision of its own type, {}: the result "
                       "depends on how its entries were rounded",
                       label, name(stored));
}

void add_determinant(const Pivots& pivots, const Scaling& scaling, Report& report) {
    const bool definite = report.structure == Structure::positive_definite;
    Index exponent = 0;
    double logarithm = 0;
    Complex sign = 1;
    for (Index i = 0; i < std::ssize(pivots.values); ++i) {
        const double magnitude = std::abs(pivots.values[i]);
        logarithm += (definite ? 2 : 1) * std::log(magnitude);
        exponent += std::ilogb(scaling.rows[i]) + std::ilogb(scaling.columns[i]);
        const bool is_swapped = report.structure == Structure::general && pivots.rows[i] != i;
        sign *= definite ? 1 : pivots.values[i] / (is_swapped ? -magnitude : magnitude);
    }
    report.log_abs_determinant = logarithm - static_cast<double>(exponent) * std::numbers::ln2;
    report.determinant_sign = sign / std::abs(sign);
}

} // namespace tileinv
