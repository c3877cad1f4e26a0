// What --triangle, --subset, --scale and --shift make of a matrix.
#pragma once

#include "runtime/job.hpp"

namespace tileinv {

const char* name(Triangle triangle);
/// The stored triangle that the user's stands for.
Triangle stored_triangle(Triangle named, Layout layout);
/// Whether the other triangle is the conjugate of the one that is given.
inline bool is_hermitian_triangle(const Options& options) {
    return options.structure != Structure::symmetric;
}
/// Whether a stored triangle of a matrix is all zero off the diagonal, while the other holds finite values.
bool is_the_empty_triangle(const Matrix& matrix, Triangle stored);
[[noreturn]] void refuse_empty_triangle(const std::string& label, Triangle named, Layout layout);
/// For whole columns, from column `first` on, of a matrix that is given by one triangle. Refuses a diagonal
/// that is not real to rounding.
void make_diagonal_real(const std::string& label, Block columns, Index first);
void require_shift_fits(const Options& options, const MatrixInfo& matrix);

/// Whether the options make another matrix of A.
bool adjusts(const Options& options);
/// The rows of the matrix that they make of one with `rows`. Refuses a subset that does not fit.
Index order_of(const Options& options, Index rows);

/// A matrix as a job's tiles take it.
struct Operand {
    const Matrix* matrix;
    std::optional<Triangle> filled = {}; ///< the only stored triangle that holds its values
    double scale = 1;
    std::span<const Complex> shift = {};
    /// The array that holds it, if its tiles are to be worked there.
    Block array = {};
    /// Stands for its values, if no scan will read them.
    std::optional<std::uint64_t> hash = {};
    std::vector<std::shared_ptr<Matrix>> adapters = {}; ///< that `matrix` reads through

    /// A square matrix in `layout`, with the job's adjustments. Refuses a triangle that is empty opposite a
    /// filled one.
    static Operand of(Matrix& stored, Layout layout, const Job& job);

    /// Whether its tiles differ from the matrix's values.
    bool is_adjusted() const { return filled || scale != 1 || !shift.empty(); }
};

/// Refuses what the scan would, before an operand's array is overwritten with its adjusted values.
void require_finite_when_adjusted(const Operand& operand, const Job& job);

} // namespace tileinv
