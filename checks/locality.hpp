#pragma once

#include "codelets/blas.hpp"
#include "runtime/ranks.hpp"

namespace tileinv {

/// Tells from a sample of its columns whether a matrix couples each unknown only to a few others.
///
/// Only then can its inverse decay far below rounding without cancellation, and floating point get those
/// entries right. Any other inverse's smallest entries are either within rounding of its largest, or noise.
class Locality {
public:
    /// Those of some columns that are looked at. Every run and rank count finds the same.
    static std::vector<Index> sample(Span columns, Index rows);
    /// Takes whole columns, from column `first` on.
    void add(Block columns, Index first, int threads);
    void combine(Ranks& ranks);
    /// Also true of a matrix that is too small to sample.
    bool inverse_may_decay() const { return 32 * local_ >= sampled_; }
    bool is_local() const { return sampled_ > 0 && inverse_may_decay(); }

private:
    Index sampled_ = 0;
    Index local_ = 0;
};

/// What factoring and inverting a scaled matrix need of their products. Unscaling may magnify their errors.
Tolerance tolerance_for(const Locality& locality, Index order, double magnification);

} // namespace tileinv
