#include "tiles/card.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"

namespace tileinv {

Buffer::Buffer(Index rows, Index columns, Scalar type, Card* card) {
    if (card == nullptr || rows * columns == 0) {
        *this = Buffer(rows, columns, type);
        return;
    }
    memory_ = card->allocate(device_stride(rows) * columns * size_of(type));
    block_ = {data(), rows, columns, device_stride(rows), type, card};
}

void copy_with_card(Block from, Block to, int threads) {
    if (to.empty()) {
        return;
    }
    if (from.card == to.card) {
        to.card->convert(from, to, 1, 1);
    } else if (from.type == to.type && (from.card == nullptr || to.card == nullptr)) {
        (from.card != nullptr ? from : to).card->transfer(from, to, threads);
    } else if ((from.card == nullptr || to.card == nullptr) &&
               size_of((from.card == nullptr ? from : to).type) <
                   size_of((from.card == nullptr ? to : from).type)) {
        // The narrower type crosses the link.
        const Block host = from.card == nullptr ? from : to;
        const Index step = std::min(ceil_div(64 * parallel_grain, host.column_bytes()), host.columns);
        const Buffer buffer(host.rows, step, host.type, from.card == nullptr ? to.card : from.card);
        for (const Span columns : split({0, host.columns}, step)) {
            const Block strip = buffer.block().columns_in({0, columns.size()});
            copy(from.columns_in(columns), strip, threads);
            copy(strip, to.columns_in(columns), threads);
        }
    } else if (from.card != nullptr) {
        through_host(from, Access::read, threads, [&](Block strip, Index first) {
            copy(strip, to.columns_in({first, first + strip.columns}), threads);
        });
    } else {
        through_host(to, Access::write, threads, [&](Block strip, Index first) {
            copy(from.columns_in({first, first + strip.columns}), strip, threads);
        });
    }
}

void pick(Block from, std::span<const Card::Position> starts, Block host) {
    if (from.card != nullptr) {
        from.card->pick(from, starts, host);
        return;
    }
    for (Index j = 0; const auto [row, column] : starts) {
        copy(from({row, row + host.rows}, {column, column + 1}), host.columns_in({j, j + 1}));
        ++j;
    }
}

void through_host_copies(Block block, Access access, int threads,
                         const std::function<void(Block, Index)>& body) {
    if (block.empty()) {
        return;
    }
    const Index step = std::min(ceil_div(256 * parallel_grain, block.column_bytes()), block.columns);
    const Buffer buffer(block.rows, step, block.type);
    for (const Span columns : split({0, block.columns}, step)) {
        const Block strip = buffer.block().columns_in({0, columns.size()});
        if (access != Access::write) {
            block.card->transfer(block.columns_in(columns), strip, threads);
        }
        body(strip, columns.begin);
        if (access != Access::read) {
            block.card->transfer(strip, block.columns_in(columns), threads);
        }
    }
}

} // namespace tileinv
