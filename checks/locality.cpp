#include "checks/locality.hpp"

#include "checks/scaling.hpp"
#include "tiles/buffer.hpp"
#include "tiles/card.hpp"
#include "tiles/parallel.hpp"

#include <atomic>

namespace tileinv {

namespace {

constexpr Index samples = 128;
constexpr Index closest_samples = 32;

template <class T>
bool is_local_column(std::span<const T> column, double largest) {
    const double unit = scale_for(largest);
    const double negligible = unit_roundoff(Scalar::float64);
    const auto rows = static_cast<double>(column.size());
    Index zeros = 0;
    Index zero_runs = 0;
    Index below_rounding = 0;
    Index fading = 0; // on the way there
    double squares = 0;
    bool after_zero = false;
    for (const T value : column) {
        const double size = magnitude(value) * unit;
        zeros += size == 0 ? 1 : 0;
        zero_runs += size == 0 && !after_zero ? 1 : 0;
        after_zero = size == 0;
        below_rounding += size > 0 && size < negligible ? 1 : 0;
        fading += size >= negligible && size < 1e-8 ? 1 : 0;
        squares += size * size;
    }
    // Zeros that fall at random, among enough other entries, leave every unknown a step or two from every
    // other.
    const double filled = 1 - static_cast<double>(zeros) / rows;
    const bool scattered =
        filled > 0.03 && static_cast<double>(zero_runs) > 0.6 * rows * filled * (1 - filled);
    const double out_of_reach = static_cast<double>(below_rounding + (scattered ? 0 : zeros)) / rows;
    // A few steps are enough where each loses much: under a dominant entry, or between weakly coupled blocks.
    const bool steep = squares < 3 * std::pow(largest * unit, 2) || 20 * fading < below_rounding;
    return zeros + 1 < std::ssize(column) && out_of_reach > (steep ? 0.25 : 0.75);
}

} // namespace

std::vector<Index> Locality::sample(Span columns, Index rows) {
    const auto step = static_cast<std::uint64_t>(std::max(rows / samples, closest_samples));
    std::vector<Index> chosen;
    for (Index j = columns.begin; j < columns.end; ++j) {
        if (mix(j) % step == 0) {
            chosen.push_back(j);
        }
    }
    return chosen;
}

void Locality::add(Block columns, Index first, int threads) {
    std::vector<Index> chosen = sample({first, first + columns.columns}, columns.rows);
    std::ranges::for_each(chosen, [&](Index& j) { j -= first; });
    Buffer picked;
    if (Card* card = columns.card) {
        std::vector<Card::Position> starts;
        starts.reserve(chosen.size());
        for (Index& j : chosen) {
            starts.push_back({0, std::exchange(j, std::ssize(starts))});
        }
        picked = Buffer(columns.rows, std::ssize(chosen), columns.type);
        card->pick(columns, starts, picked.block());
        columns = picked.block();
    }
    std::atomic<Index> local = 0;
    parallel_spans(threads, std::ssize(chosen), 4 * columns.column_bytes(), [&](Span some) {
        for (const Index j : std::span(chosen).subspan(some.begin, some.size())) {
            local += dispatch(columns.type, [&]<class T>(T) {
                return is_local_column<T>({columns.column<T>(j), static_cast<std::size_t>(columns.rows)},
                                          largest_in(columns, j))
                           ? 1
                           : 0;
            });
        }
    });
    sampled_ += std::ssize(chosen);
    local_ += local;
}

void Locality::combine(Ranks& ranks) {
    sampled_ = ranks.reduced(Ranks::Reduction::sum, sampled_);
    local_ = ranks.reduced(Ranks::Reduction::sum, local_);
}

Tolerance tolerance_for(const Locality& locality, Index order, double magnification) {
    constexpr double largest_normwise_magnification = 1024;
    if (locality.inverse_may_decay() || magnification > largest_normwise_magnification) {
        return {};
    }
    return {.entrywise = false, .leading_entry = std::min(0.5, 2 / magnification), .order = order};
}

} // namespace tileinv
