// What --triangle and --shift make of a matrix.
#pragma once

#include "runtime/job.hpp"

namespace tileinv {

const char* name(Triangle triangle);
/// The stored triangle that the user's stands for.
Triangle stored_triangle(Triangle named, Layout layout);
/// Whether a stored triangle of a matrix is all zero off the diagonal, while the other holds finite values.
bool is_the_empty_triangle(const Matrix& matrix, Triangle stored);
[[noreturn]] void refuse_empty_triangle(const std::string& label, Triangle named, Layout layout);
/// For whole columns, from column `first` on, of a matrix that is given by one triangle. Refuses a diagonal
/// that is not real to rounding.
void make_diagonal_real(const std::string& label, Block columns, Index first);
void require_shift_fits(const Options& options, const MatrixInfo& matrix);

struct Operand {
    const Matrix* matrix;
    std::optional<Triangle> filled = {}; ///< the only stored triangle that holds its values
    std::span<const Complex> shift = {};

    /// A square matrix with the job's triangle and shift. Refuses a triangle that is empty opposite a filled
    /// one.
    static Operand of(const Matrix& matrix, const Job& job);
};

/// Refuses what the scan would, before an array's other triangle is overwritten.
void require_finite_triangle(const Operand& operand, Block array, int threads);

} // namespace tileinv
