// What is worth telling the owner of a matrix that does not take Cholesky's path, though its result is right.
#pragma once

#include "checks/scan.hpp"
#include "checks/verdict.hpp"

namespace tileinv {

/// Then one triangle stands for the matrix as well as any factorisation of the whole would.
bool is_symmetric_to_rounding(const Scan& scan, Scalar arithmetic, Op flip = Op::adjoint);

/// For a symmetric matrix with a positive diagonal, which Cholesky could not factor.
std::string lost_definiteness(const Matrix& a);
std::vector<std::string> remarks_on(const Scan& scan, const Subject& subject);

} // namespace tileinv
