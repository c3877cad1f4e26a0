#include "tiles/permutation.hpp"

#include "tiles/parallel.hpp"

#include <cstring>
#include <numeric>

namespace tileinv {

std::vector<Index> permutation_of(std::span<const Index> pivots) {
    std::vector<Index> order(pivots.size());
    std::iota(order.begin(), order.end(), 0);
    for (Index row = 0; row < std::ssize(pivots); ++row) {
        std::swap(order[row], order[pivots[row]]);
    }
    return order;
}

void permute_columns(Block block, std::span<const Index> destination, int threads) {
    std::vector<Index> origin(destination.size());
    for (Index column = 0; column < block.columns; ++column) {
        origin[destination[column]] = column;
    }
    // Each thread follows every cycle on its own rows. A piece is overwritten just after it is read, while
    // it is still cached.
    parallel_spans(threads, block.rows, block.columns * size_of(block.type), [&](Span rows) {
        const Block slice = block.rows_in(rows);
        std::vector<std::byte> saved(slice.column_bytes());
        std::vector<bool> placed(block.columns);
        for (Index start = 0; start < block.columns; ++start) {
            if (placed[start] || origin[start] == start) {
                continue;
            }
            std::memcpy(saved.data(), slice.at(0, start), saved.size());
            for (Index column = start; !placed[column]; column = origin[column]) {
                const std::byte* from = origin[column] == start ? saved.data() : slice.at(0, origin[column]);
                std::memcpy(slice.at(0, column), from, saved.size());
                placed[column] = true;
            }
        }
    });
}

} // namespace tileinv
