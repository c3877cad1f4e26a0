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

void Locality::add(Block columns, Index first, std::span<const double> largest, int threads) {
    // The sample depends only on the columns' numbers, so every run and rank count finds the same.
    const auto step = static_cast<std::uint64_t>(std::max(columns.rows / samples, closest_samples));
    std::vector<Index> sample;
    for (Index j = 0; j < columns.columns; ++j) {
        if (mix(first + j) % step == 0) {
            sample.push_back(j);
        }
    }
    std::atomic<Index> local = 0;
    parallel_spans(threads, std::ssize(sample), columns.column_bytes(), [&](Span some) {
        for (const Index j : std::span(sample).subspan(some.begin, some.size())) {
            local += dispatch(columns.type, [&]<class T>(T) {
                return is_local(columns.column<T>(j), columns.rows, largest[j]) ? 1 : 0;
            });
        }
    });
    sampled_ += std::ssize(sample);
    local_ += local;
}

void Locality::combine(Ranks& ranks) {
    sampled_ = ranks.reduced(Ranks::Reduction::sum, sampled_);
    local_ = ranks.reduced(Ranks::Reduction::sum, local_);
}

} // namespace tileinv
