// The operations, on matrices wherever they lie and in any layouts. The public functions only open those.
#pragma once

#include "algorithms/kept_factors.hpp"

namespace tileinv {

/// The user's rows and columns.
using Size = std::array<Index, 2>;
inline Size size_in(const MatrixInfo& matrix) {
    return matrix.layout == Layout::row_major ? Size{matrix.columns, matrix.rows}
                                              : Size{matrix.rows, matrix.columns};
}

/// Of the part that the options ask for of an inverse of order n. Refuses sets that do not fit.
Size inverse_size(const Options& options, Index n);
/// Refuses those options for any other operation.
void require_no_part(const Options& options);
bool asks_for_part(const Options& options);
Options for_whole_inverse(Options options);

/// A MemoryMatrix as the destination, which may be `a` itself, is worked in place where it can be.
Report invert(Job& job, Matrix& a, const Destination& destination);
Report invert(Job& job, const KeptFactors& a, const Destination& destination);
/// The whole inverse as a job of its own, for another that needs its verdict. That one must have ended its
/// turn.
Report invert_aside(const Job& job, Options options, Matrix& a, Matrix& sink);

Report solve(Job& job, Matrix& a, Matrix& b, const Destination& x);
Report solve(Job& job, const KeptFactors& a, Matrix& b, const Destination& x);

/// For one rank.
KeptFactors factor(Job& job, Matrix& a);
Report factor(Job& job, InputFile& a, const std::string& file);
Report logdet(Job& job, Matrix& a);
Report logdet(Job& job, const KeptFactors& a);
/// The job's options must say that A is positive definite.
Report cholesky(Job& job, Matrix& a, const Destination& l);
Report cholesky(Job& job, const KeptFactors& a, const Destination& l);

Report multiply(Job& job, Matrix& a, Matrix& b, const Destination& c);
Report verify(const Options& options, Matrix& a, const Matrix& x);

/// The members of a stack lie side by side.
Report invert_stack(Job& job, Matrix& stack, const Destination& destination);
/// B has as many members.
Report solve_stack(Job& job, Matrix& stack, Matrix& b, const Destination& x);

/// `a` describes a matrix, or `kept` factors.
Forecast forecast(Job& job, const PlanRequest& request, const MatrixInfo& a, const KeptFactors* kept,
                  Workload::Medium medium);

} // namespace tileinv
