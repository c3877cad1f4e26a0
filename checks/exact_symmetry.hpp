#pragma once

#include "runtime/ranks.hpp"

#include <atomic>

namespace tileinv {

/// Tells from its columns, in any order, whether a matrix equals its adjoint exactly: the entries on the two
/// sides of the diagonal must have the same sum of hashes.
class ExactSymmetry {
public:
    /// Takes whole columns, from column `first` on.
    void add(Block columns, Index first, int threads);
    bool holds(Ranks& ranks) const {
        return ranks.reduced(Ranks::Reduction::sum, static_cast<Index>(balance_.load())) == 0;
    }

private:
    std::atomic<std::uint64_t> balance_ = 0;
};

} // namespace tileinv
