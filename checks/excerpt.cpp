#include "checks/excerpt.hpp"

#include "tiles/parallel.hpp"

#include <mutex>

namespace tileinv {

void Excerpt::start() {
    std::ranges::fill(diagonal_, 0);
    largest_ = largest_of_whole_ = 0;
}

void Excerpt::add(const ResultColumns& columns, int threads) {
    std::mutex merging;
    parallel_spans(threads, columns.block.columns, columns.block.column_bytes(), [&](Span some) {
        double own = 0;
        double whole = 0;
        for (Index j = some.begin; j < some.end; ++j) {
            whole = std::max(whole, largest_in(columns.block, j));
            for (const Index row : rows_) {
                own = std::max(own, magnitude(entry(columns.block, row, j)));
            }
            if (const Index place = columns.place(j); !diagonal_.empty()) {
                diagonal_[place] = entry(columns.block, place, j);
                own = std::max(own, magnitude(diagonal_[place]));
            }
        }
        const std::lock_guard lock(merging);
        largest_ = std::max(largest_, own);
        largest_of_whole_ = std::max(largest_of_whole_, whole);
    });
}

void Excerpt::add_entry(Index index, double value) {
    diagonal_[index] = value;
    largest_ = std::max(largest_, value);
}

double Excerpt::error(const Report& whole, const Fingerprint& a, std::span<const Index> columns) const {
    if (largest_ == 0 || largest_ >= largest_of_whole_) { // exact zeros have no size to be judged by
        return whole.error;
    }
    // Where only the units make it small, the scaled inverse's error and the scales of its own entries tell
    // more.
    const auto largest_of = [](std::span<const Index> lines, const std::vector<double>& scales) {
        return scales[std::ranges::max(lines, {}, [&](Index line) { return scales[line]; })];
    };
    double unscaling =
        rows_.empty() ? 0 : largest_of(rows_, a.column_scales) * largest_of(columns, a.row_scales);
    for (std::size_t i = 0; i < diagonal_.size(); ++i) {
        unscaling = std::max(unscaling, a.column_scales[i] * a.row_scales[i]);
    }
    const double scaled_error =
        std::max(whole.residual, unit_roundoff(Scalar::float64)) * whole.condition / a.norm;
    return std::min(whole.error * (largest_of_whole_ / largest_),
                    std::max(whole.error, scaled_error * (unscaling / largest_)));
}

void Excerpt::combine(Ranks& ranks) {
    ranks.reduce(Ranks::Reduction::sum,
                 std::span(reinterpret_cast<double*>(diagonal_.data()), 2 * diagonal_.size()));
    largest_ = ranks.reduced(Ranks::Reduction::max, largest_);
    largest_of_whole_ = ranks.reduced(Ranks::Reduction::max, largest_of_whole_);
}

} // namespace tileinv
