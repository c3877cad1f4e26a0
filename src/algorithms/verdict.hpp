// From a result's figures to its fate. docs/accuracy.md has the table.
#pragma once

#include "algorithms/scan.hpp"
#include "codelets/codelet.hpp"

namespace tileinv {

constexpr double largest_condition = 0.1 / unit_roundoff(Scalar::float64);
constexpr double largest_residual = 0.1;
constexpr double quiet_residual = 1e-6;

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

/// Throws a SingularError, or adds warnings, by the report's residual and condition. `pivots` are those of
/// the scaled matrix, if it was factored here.
void judge(const Subject& subject, std::span<const Complex> pivots, bool force, Report& report);

std::string digits_warning(double residual);

/// For a result with entries that are not finite.
[[noreturn]] void refuse_too_large(Scalar arithmetic, Scalar output);

/// Fills in the determinant of the matrix as it was given.
void add_determinant(const Pivots& pivots, const Scaling& scaling, Report& report);

/// Some finished columns of a result.
struct ResultColumns {
    Block block;
    /// The column of the result that column j is.
    std::function<Index(Index j)> place;
    /// See RowSums::Column.
    std::function<Index(Index j)> displacement = [](Index) { return 0; };
};

/// The residual ‖X A - I‖ and the norm of X for the scaled matrices, from X's columns as they come.
class InverseCheck {
public:
    explicit InverseCheck(const Scan& scan) : scan_(scan), sums_(scan.rows()) {}

    void add(const ResultColumns& columns, Scalar seen_as, int threads);
    void finish(Ranks& ranks, Report& report);

private:
    const Scan& scan_;
    RowSums sums_;
};

} // namespace tileinv
