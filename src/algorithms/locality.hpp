#pragma once

#include "runtime/ranks.hpp"

namespace tileinv {

/// Tells from a sample of its columns whether a matrix couples each unknown only to a few others.
///
/// Only then can its inverse decay far below rounding without cancellation, and floating point get those
/// entries right. Any other inverse's smallest entries are either within rounding of its largest, or noise.
class Locality {
public:
    /// Takes whole columns, from column `first` on, with each one's largest magnitude.
    void add(Block columns, Index first, std::span<const double> largest, int threads);
    void combine(Ranks& ranks);
    /// Also true of a matrix that is too small to sample.
    bool inverse_may_decay() const { return 8 * local_ >= sampled_; }

private:
    Index sampled_ = 0;
    Index local_ = 0;
};

} // namespace tileinv
