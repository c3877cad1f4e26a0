#include "algorithms/locality.hpp"

#include "tiles/parallel.hpp"

#include <atomic>

namespace tileinv {

namespace {

constexpr Index samples = 128;
constexpr Index closest_samples = 64;
/// Scattered zeros leave every unknown a step or two from every other, so zeros count only in runs this long.
constexpr Index zero_run = 16;

template <class T>
bool is_local(const T* values, Index rows, double largest) {
    const double negligible = largest * unit_roundoff(Scalar::float64);
    Index out_of_reach = 0;
    Index nonzeros = 0;
    double sum = 0;
    for (Index first = 0; first < rows; first += zero_run) {
        const Index count = std::min(zero_run, rows - first);
        Index zeros = 0;
        Index tiny = 0;
        for (const T value : std::span(values + first, count)) {
            const double size = magnitude(value);
            zeros += size == 0 ? 1 : 0;
            tiny += size < negligible ? 1 : 0;
            sum += size;
        }
        out_of_reach += tiny == count ? count : tiny - zeros;
        nonzeros += count - zeros;
    }
    // Where one entry dominates, each step loses much, so a few steps are enough. A lone entry takes none.
    const bool dominant = sum < 3 * largest;
    return nonzeros > 1 && 4 * out_of_reach > (dominant ? 1 : 3) * rows;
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
    const std::vector<Index> chosen = sample({first, first + columns.columns}, columns.rows);
    std::atomic<Index> local = 0;
    parallel_spans(threads, std::ssize(chosen), 4 * columns.column_bytes(), [&](Span some) {
        for (const Index j : std::span(chosen).subspan(some.begin, some.size())) {
            local += dispatch(columns.type, [&]<class T>(T) {
                return is_local(columns.column<T>(j - first), columns.rows, largest_in(columns, j - first))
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
