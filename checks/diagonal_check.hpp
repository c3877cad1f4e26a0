#pragma once

#include "checks/figures.hpp"

namespace tileinv {

/// Takes the diagonal of a positive-definite inverse X̂ = Mᴴ M from the columns of M = L⁻¹, and measures X̂
/// unformed.
///
/// (M V)ᴴ (M Â V) - Vᴴ V gives the norm of F = X̂ Â - I. F is similar to M Â Mᴴ - I, which is Hermitian, so
/// that norm bounds the relative error of each diagonal entry, in any units.
class DiagonalCheck {
public:
    /// `a` is read only once columns come.
    DiagonalCheck(const Fingerprint& a, Index n) : a_(a), scaled_(n), of_probes_(n), of_products_(n) {}

    /// Takes columns of M from column `first` on. Of their rows from `first` on, those above the diagonal
    /// must be zero.
    void add(Block columns, Index first, int threads);
    Measurement finish(Ranks& ranks, Scalar type);
    /// After that.
    double entry(Index index) const { return scaled_[index] * a_.row_scales[index] * a_.row_scales[index]; }

private:
    const Fingerprint& a_;
    std::vector<double> scaled_; ///< X̂'s diagonal
    RowSums of_probes_;
    RowSums of_products_;
};

} // namespace tileinv
