#include "algorithms/verdict.hpp"

#include "tiles/text.hpp"

#include <numbers>

namespace tileinv {

namespace {

const char* wider(Scalar type) { return name(scalar_with(is_complex(type), false)); }

std::string likely_cause(const Subject& subject, const Report& report, bool grew) {
    if (grew) {
        return "pivot growth, which defeats partial pivoting on this matrix. Try its transpose, or reorder "
               "its columns";
    }
    if (is_single(subject.arithmetic)) {
        return "that the matrix is singular or nearly so in single precision. Use --precision double";
    }
    if (is_single(report.type)) {
        return fmt::format("the narrow output type. Ask for {} (--output-type)", wider(report.type));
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

void judge(const Subject& subject, std::span<const Complex> pivots, bool force, Report& report) {
    if (report.residual < quiet_residual && report.condition < largest_condition) {
        return;
    }
    // The scaled matrix's entries are at most 1.
    const double roundoff = unit_roundoff(subject.arithmetic);
    const bool vanished =
        std::ranges::any_of(pivots, [&](Complex pivot) { return std::abs(pivot) < 100 * roundoff; });
    const bool grew = std::ranges::any_of(pivots, [](Complex pivot) { return std::abs(pivot) > 1e8; });
    const bool finite = std::isfinite(report.residual) && std::isfinite(report.condition);
    if (!finite && !grew) {
        vanished ? refuse_singular(subject, "a pivot is zero to rounding")
                 : refuse_too_large(subject.arithmetic, report.type);
    }
    try {
        if (report.condition >= largest_condition && !grew) {
            refuse_singular(subject,
                            fmt::format("its condition number is {:.1e} after scaling", report.condition));
        }
        if (!(report.residual < largest_residual)) {
            fail<SingularError>(
                "the result failed its check, with a residual of {:.1e}. The likely cause is {}.",
                report.residual, likely_cause(subject, report, grew));
        }
    } catch (const SingularError& error) {
        if (!force || !finite) {
            throw;
        }
        report.passed = false;
        report.warnings.push_back(fmt::format("written only by force: {}", error.what()));
        return;
    }
    report.warnings.push_back(digits_warning(report.residual));
}

std::string digits_warning(double residual) {
    const double digits = std::floor(-std::log10(residual));
    return fmt::format("only about {:.0f} {}: its residual is {:.1e}", digits,
                       digits == 1 ? "digit of the result holds" : "digits of the result hold", residual);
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
        sign *= definite ? 1 : pivots.values[i] / (pivots.rows[i] == i ? magnitude : -magnitude);
    }
    report.log_abs_determinant = logarithm - static_cast<double>(exponent) * std::numbers::ln2;
    report.determinant_sign = sign / std::abs(sign);
}

// The scaled inverse is C⁻¹ X R⁻¹.
void InverseCheck::add(const ResultColumns& columns, Scalar seen_as, int threads) {
    sums_.add(
        columns.block, seen_as,
        [&](Index j) {
            const Index column = columns.place(j);
            return RowSums::Column{1 / scan_.row_scales[column], scan_.products(column),
                                   columns.displacement(j)};
        },
        threads);
}

void InverseCheck::finish(Ranks& ranks, Report& report) {
    sums_.combine(ranks);
    double squares = 0;
    double norm = 0;
    for (Index i = 0; i < std::ssize(scan_.column_scales); ++i) {
        const double scale = 1 / scan_.column_scales[i];
        squares += squared_distance(sums_.products(i) * scale, probe_row(i));
        norm = std::max(norm, sums_.magnitude_sum(i) * scale);
    }
    report.residual = std::sqrt(squares / 8);
    report.condition = norm * scan_.norm();
}

} // namespace tileinv
