// Parts of an inverse, each for a job whose report has begun. Those that return a number have published their
// result, and give their flops.
#pragma once

#include "algorithms/kept_factors.hpp"

namespace tileinv {

double diagonal_of_inverse(Job& job, Matrix& a, const Destination& destination, Scalar type);
double diagonal_of_inverse(Job& job, const KeptFactors& a, const Destination& destination);

/// The rows and columns that the options ask for, as solves.
Report lines_of_inverse(Job& job, Matrix& a, const Destination& destination, Scalar type);
/// Here they may ask for all.
double lines_of_inverse(Job& job, const KeptFactors& a, const Destination& destination);

} // namespace tileinv
