#include "tiles/permutation.hpp"

#include "tiles/card.hpp"
#include "tiles/parallel.hpp"

#include <cstring>
#include <numeric>

namespace tileinv {

namespace {

/// The processor cannot foresee the next column, but follows one once it has begun.
constexpr Index prefetched_bytes = 1024;

/// Moves column origin[j] to column j.
void gather_columns(Block block, std::span<const Index> origin, int threads) {
    if (block.card != nullptr) {
        if (!std::ranges::is_sorted(origin)) {
            block.card->gather_columns(block, origin);
        }
        return;
    }
    // Each thread follows every cycle on its own rows. A piece is overwritten just after it is read, while
    // it is still cached.
    const Index unit = prefetched_bytes / size_of(block.type);
    parallel_spans(threads, ceil_div(block.rows, unit), block.columns * prefetched_bytes, [&](Span units) {
        const Block slice = block.rows_in({units.begin * unit, std::min(units.end * unit, block.rows)});
        std::vector<std::byte> saved(slice.column_bytes());
        std::vector<bool> placed(block.columns);
        for (Index start = 0; start < block.columns; ++start) {
            if (placed[start] || origin[start] == start) {
                continue;
            }
            std::memcpy(saved.data(), slice.at(0, start), saved.size());
            for (Index column = start; !placed[column]; column = origin[column]) {
                const std::byte* from = origin[column] == start ? saved.data() : slice.at(0, origin[column]);
                for (Index byte = 0; byte < std::min(prefetched_bytes, std::ssize(saved));
                     byte += cache_line) {
                    __builtin_prefetch(slice.at(0, origin[origin[origin[column]]]) + byte);
                }
                std::memcpy(slice.at(0, column), from, saved.size());
                placed[column] = true;
            }
        }
    });
}

} // namespace

std::vector<Index> permutation_of(std::span<const Index> pivots) {
    std::vector<Index> order(pivots.size());
    std::iota(order.begin(), order.end(), 0);
    for (Index row = 0; row < std::ssize(pivots); ++row) {
        std::swap(order[row], order[pivots[row]]);
    }
    return order;
}

std::vector<Index> undoing_swaps(std::span<const Index> pivots) {
    std::vector<Index> held = permutation_of(pivots);
    std::vector<Index> place(held.size());
    for (Index row = 0; row < std::ssize(held); ++row) {
        place[held[row]] = row;
    }
    std::vector<Index> swaps(held.size());
    for (Index row = 0; row < std::ssize(held); ++row) {
        swaps[row] = place[row];
        place[held[row]] = swaps[row];
        held[swaps[row]] = held[row];
    }
    return swaps;
}

void gather_rows(Block block, std::span<const Index> rows, int threads) {
    parallel_spans(threads, block.columns, block.column_bytes(), [&](Span columns) {
        dispatch(block.type, [&]<class T>(T) {
            std::vector<T> gathered(rows.size());
            for (Index j = columns.begin; j < columns.end; ++j) {
                std::ranges::transform(rows, gathered.begin(),
                                       [values = block.column<T>(j)](Index row) { return values[row]; });
                std::ranges::copy(gathered, block.column<T>(j));
            }
        });
    });
}

void scatter_columns(Block from, Block to, std::span<const Index> places) {
    for (Index j = 0; j < std::ssize(places); ++j) {
        copy(from.columns_in({j, j + 1}), to.columns_in({places[j], places[j] + 1}));
    }
}

void permute_columns(Block block, std::span<const Index> destination, int threads) {
    std::vector<Index> origin(destination.size());
    for (Index column = 0; column < block.columns; ++column) {
        origin[destination[column]] = column;
    }
    gather_columns(block, origin, threads);
}

void ColumnSorter::add(Span ready, Block block, std::span<const Index> destination, int threads) {
    held_.resize(block.columns, -1);
    std::iota(held_.begin() + ready.begin, held_.begin() + ready.end, ready.begin);
    std::vector<Index> origin(block.columns);
    std::iota(origin.begin(), origin.end(), 0);
    for (Index place = 0; place < block.columns; ++place) {
        while (held_[place] >= 0) {
            const Index home = destination[held_[place]];
            if (home == place || held_[home] < 0) {
                break;
            }
            std::swap(held_[place], held_[home]);
            std::swap(origin[place], origin[home]);
        }
    }
    gather_columns(block, origin, threads);
}

} // namespace tileinv
