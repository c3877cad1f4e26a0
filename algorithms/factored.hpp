#pragma once

#include "algorithms/attempts.hpp"
#include "algorithms/kept_factors.hpp"

namespace tileinv {

/// The matrix that a job only reads, with its adjustments and in `layout`. Its tiles take the caller's array
/// if the options allow that and a copy would be large.
Operand read_only_operand(Job& job, Matrix& a, Layout layout, Scalar type);

/// What a job asks beside the factors.
struct Asked {
    const Matrix& b;
    std::span<const Index> ones = {}; ///< see Solution
    bool keeps_factors = false;
    const char* variant = "";
};

/// A matrix that has been factored and solved with, and has passed. Its result waits to be published.
struct Factored {
    /// Where the figures cannot tell, `a` is also inverted for its verdict.
    static std::unique_ptr<Factored> of(Job& job, Matrix& a, Layout layout, Scalar type, const Asked& asked,
                                        const Destination& destination);

    Factored(Job& job, const Operand& a, Scalar type, const Asked& asked, const Destination& destination);

    Factors factors;
    Solution question;
    Backup backup;
    Run run;
    Figures figures;
};

/// Gives its memory back, and returns the flops.
double publish(std::unique_ptr<Factored> factored);

/// Solves with kept factors, judges the result and publishes it. Returns the flops.
double solve_with(Job& job, const KeptFactors& kept, Solution& question, const Destination& destination);

} // namespace tileinv
