#pragma once

#include "runtime/ranks.hpp"
#include "runtime/result_check.hpp"

namespace tileinv {

/// Watches a result of which the user gets only the diagonal, or some rows.
class Excerpt {
public:
    /// The diagonal, which it also collects.
    explicit Excerpt(Index n) : diagonal_(n) {}
    explicit Excerpt(std::span<const Index> rows) : rows_(rows) {}

    void start();
    void add(const ResultColumns& columns, int threads);
    /// For a diagonal that is computed alone.
    void add_entry(Index index, double value);
    void combine(Ranks& ranks);

    double largest() const { return largest_; }
    /// How much larger the whole is. An excerpt of exact zeros has no size to be judged by.
    double magnification() const { return largest_ > 0 ? std::max(largest_of_whole_ / largest_, 1.0) : 1; }
    Block diagonal() { return Block::packed(diagonal_.data(), std::ssize(diagonal_), 1, Scalar::complex128); }

private:
    std::vector<Complex> diagonal_;
    std::span<const Index> rows_;
    double largest_ = 0;
    double largest_of_whole_ = 0;
};

} // namespace tileinv
