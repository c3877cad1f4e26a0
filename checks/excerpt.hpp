#pragma once

#include "checks/fingerprint.hpp"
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
    /// Its error relative to its own size, by the report's figures for the whole. `columns` are those of the
    /// inverse of `a` that the rows were picked from.
    double error(const Report& whole, const Fingerprint& a, std::span<const Index> columns) const;
    Block diagonal() { return Block::packed(diagonal_.data(), std::ssize(diagonal_), 1, Scalar::complex128); }

private:
    std::vector<Complex> diagonal_;
    std::span<const Index> rows_;
    double largest_ = 0;
    double largest_of_whole_ = 0;
};

} // namespace tileinv
