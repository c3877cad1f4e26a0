#include "checks/remarks.hpp"

#include "runtime/operand.hpp"
#include "tiles/text.hpp"

namespace tileinv {

bool is_symmetric_to_rounding(const Scan& scan, Scalar arithmetic, Op flip) {
    // The estimate's own rounding grows with the length of its sums.
    const double unseen = 2 * std::sqrt(static_cast<double>(scan.rows())) * unit_roundoff(Scalar::float64);
    return scan.relative_asymmetry(flip) <=
           (is_single(arithmetic) ? 8 : 32) * unit_roundoff(arithmetic) + unseen;
}

std::string lost_definiteness(const Matrix& a) {
    return fmt::format(
        "{} is symmetric but not positive definite. If it is a covariance, it has lost that to "
        "rounding, missing data or an edit",
        a.label);
}

std::vector<std::string> remarks_on(const Scan& scan, const Subject& subject) {
    constexpr double few_digits = 1e-3;
    const Matrix& a = subject.matrix;
    if (const auto stored = scan.pattern().only_triangle()) {
        const char* filled = name(stored_triangle(*stored, a.layout));
        return {fmt::format(
            "only the {0} triangle of {1} is filled, so it is taken to be triangular. If it stands for "
            "a symmetric matrix, say --triangle {0}",
            filled, a.label)};
    }
    if (!scan.pattern().may_be_nearly_symmetric() || is_symmetric_to_rounding(scan, subject.arithmetic)) {
        return {};
    }
    if (const double asymmetry = scan.relative_asymmetry(); asymmetry < few_digits) {
        return {fmt::format(
            "{} is symmetric only to about {:.0f} digits, as if it had been printed or rounded, so it is "
            "taken as it stands. --triangle lower makes it symmetric",
            a.label, -std::log10(asymmetry))};
    }
    return {};
}

} // namespace tileinv
