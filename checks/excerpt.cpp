#include "checks/excerpt.hpp"

#include "tiles/buffer.hpp"
#include "tiles/card.hpp"
#include "tiles/parallel.hpp"

namespace tileinv {

void Excerpt::start() {
    std::ranges::fill(diagonal_, 0);
    largest_ = largest_of_whole_ = 0;
}

void Excerpt::add(const ResultColumns& columns, int threads) {
    const Block block = columns.block;
    for (const double largest : largest_in_columns(block, threads)) {
        largest_of_whole_ = std::max(largest_of_whole_, largest);
    }
    std::vector<double> largest(block.columns);
    parallel_spans(threads, rows_.empty() ? 0 : block.columns, std::ssize(rows_) * cache_line,
                   [&](Span some) {
                       for (Index j = some.begin; j < some.end; ++j) {
                           for (const Index row : rows_) {
                               largest[j] = std::max(largest[j], magnitude(entry(block, row, j)));
                           }
                       }
                   });
    largest_ = std::max(largest_, std::ranges::max(largest));
    if (diagonal_.empty()) {
        return;
    }
    std::vector<Card::Position> places(block.columns);
    for (Index j = 0; j < block.columns; ++j) {
        places[j] = {columns.place(j), j};
    }
    const Buffer picked(1, block.columns, block.type);
    pick(block, places, picked.block());
    for (const auto [place, j] : places) {
        diagonal_[place] = entry(picked.block(), 0, j);
        largest_ = std::max(largest_, magnitude(diagonal_[place]));
    }
}

void Excerpt::add_entry(Index index, double value) {
    diagonal_[index] = value;
    largest_ = std::max(largest_, value);
}

double Excerpt::error(const Report& whole, const Fingerprint& a, std::span<const Index> columns) const {
    // LU's exact zeros have no size to be judged by. LDL's may be what is left of a turned pair.
    if ((largest_ == 0 && whole.structure != Structure::symmetric) || largest_ >= largest_of_whole_) {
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
