#pragma once

#include "algorithms/backup.hpp"
#include "algorithms/question.hpp"
#include "runtime/run.hpp"

namespace tileinv {

/// A run that will answer a question from the matrix, and fill in `factors`.
Run plan_answer(Job& job, const Operand& a, Factors& factors, Question& question,
                const Destination& destination);

/// Scans the matrix, answers by Cholesky if that may work and by LU otherwise, and judges the answer. Returns
/// its figures.
Figures answer(Job& job, Run& run, const Operand& a, Backup& backup, Factors& factors, Question& question);

} // namespace tileinv
