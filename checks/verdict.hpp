// From a result's figures to its fate. docs/accuracy.md has the table.
#pragma once

#include "checks/figures.hpp"
#include "codelets/codelet.hpp"
#include "tiles/matrix.hpp"

namespace tileinv {

constexpr const char* singular_covariance_advice = "A covariance matrix is singular if it has fewer samples "
                                                   "than variables, duplicate or collinear variables, or "
                                                   "centred data. --shift adds a ridge to the diagonal.";

/// What a refusal can say of the input.
struct Subject {
    const Matrix& matrix;
    Scalar arithmetic;
    bool like_covariance = false; ///< symmetric, with a positive diagonal
};

[[noreturn]] void refuse_singular(const Subject& subject, const std::string& evidence);

/// Puts the figures in the report, and throws a SingularError or adds warnings by them. `pivots` are those of
/// the scaled matrix, if it was factored here.
void judge(const Subject& subject, const Figures& figures, std::span<const Complex> pivots, bool force,
           Report& report);
/// Likewise for rounding a result that has passed to the report's type.
void judge(const Narrowing& narrowing, Report& report);

/// And for giving only a part of it, whose `error` can be far larger beside its own size. That is never
/// refused.
void judge_part(double error, Report& report);
/// Whether figures that did not come from an inverse are so near a limit that only the inverse can tell.
/// Their norm of the inverse may be low by √n.
bool may_be_judged_otherwise(const Figures& figures, const MatrixInfo& a);
/// Takes into a report that has passed what inverting the same matrix found.
void adopt_verdict(const Report& inverse, Report& report);

std::string digits_warning(double error);
/// Whether rounding a matrix's entries to their own type could have made it singular.
bool is_singular_as_stored(double inverse_norm, Scalar stored);
std::string stored_precision_warning(const std::string& label, Scalar stored);

/// For a result with entries that are not finite.
[[noreturn]] void refuse_too_large(Scalar arithmetic, Scalar output);

/// Fills in the determinant of the matrix as it was given.
void add_determinant(const Pivots& pivots, const Scaling& scaling, Report& report);

} // namespace tileinv
