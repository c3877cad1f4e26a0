#pragma once

#include "tiles/scalar.hpp"

#include <algorithm>
#include <vector>

namespace tileinv {

/// A half-open range of rows, columns or tiles.
struct Span {
    Index begin = 0;
    Index end = 0;

    Index size() const { return end - begin; }
    bool empty() const { return end <= begin; }
    bool contains(Index index) const { return begin <= index && index < end; }
    bool contains(Span other) const { return begin <= other.begin && other.end <= end; }
    Span shifted(Index offset) const { return {begin + offset, end + offset}; }
    Span within(Span other) const {
        const Index first = std::max(begin, other.begin);
        return {first, std::max(first, std::min(end, other.end))};
    }
    bool operator==(const Span&) const = default;
};

/// Consecutive pieces of `step`; the last may be shorter.
inline std::vector<Span> split(Span whole, Index step) {
    std::vector<Span> pieces;
    for (Index first = whole.begin; first < whole.end; first += step) {
        pieces.push_back({first, std::min(first + step, whole.end)});
    }
    return pieces;
}

} // namespace tileinv
