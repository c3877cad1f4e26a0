#include "tiles/checksum.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"

#include <xxhash.h>

#include <atomic>

namespace tileinv {

std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t checksum(Block block, Scalar type, std::uint64_t seed, int threads) {
    std::atomic<std::uint64_t> sum = 0;
    parallel_spans(threads, block.columns, block.column_bytes(), [&](Span columns) {
        const Buffer converted(block.rows, type == block.type ? 0 : 1, type);
        for (Index index = columns.begin; index < columns.end; ++index) {
            const Block column = block.columns_in({index, index + 1});
            const Block values = type == block.type ? column : converted.block();
            copy(column, values);
            sum += checksum({values.data, static_cast<std::size_t>(values.bytes())}, seed + index);
        }
    });
    return sum;
}

} // namespace tileinv
