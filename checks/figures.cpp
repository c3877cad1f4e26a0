#include "checks/figures.hpp"

namespace tileinv {

// The scaled inverse is C⁻¹ X R⁻¹.
void InverseCheck::add(const ResultColumns& columns, int threads) {
    sums_.add(
        columns.block, columns.block.type,
        [&](Index j) {
            const Index column = columns.place(j);
            const double scale = a_.row_scales[column];
            return RowSums::Column{1 / scale, a_.products[column], scale, columns.displacement(j)};
        },
        threads);
}

Measurement InverseCheck::finish(Ranks& ranks) {
    sums_.combine(ranks);
    InverseFigures figures(std::ranges::max(a_.column_scales));
    RowSizes rows{std::vector<double>(a_.rows()), std::vector<double>(a_.rows())};
    for (Index i = 0; i < a_.rows(); ++i) {
        const double scale = a_.column_scales[i];
        rows.result[i] = sums_.largest_magnitude(i);
        rows.scaled_inverse[i] = sums_.magnitude_sum(i) / scale;
        figures.add(scale, squared_distance(sums_.products(i) * (1 / scale), probe_row(i)) / 8,
                    rows.scaled_inverse[i], rows.result[i]);
    }
    return {figures.finish(a_.norm), std::move(rows)};
}

void Narrowing::add(Block columns, int threads) {
    if (narrows_) {
        add(largest_in_columns(columns, threads));
    }
}

void Narrowing::add(std::span<const double> largest) {
    for (const double magnitude : largest) {
        largest_ = std::max(largest_, magnitude);
        least_ = magnitude > 0 ? std::min(least_, magnitude) : least_;
    }
}

void Narrowing::combine(Ranks& ranks) {
    largest_ = ranks.reduced(Ranks::Reduction::max, largest_);
    least_ = ranks.reduced(Ranks::Reduction::min, least_);
}

} // namespace tileinv
