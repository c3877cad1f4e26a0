#include "runtime/tile_router.hpp"

#include "tiles/text.hpp"

namespace tileinv {

Delivery::Places places_of(const Workload& workload, const Tile& tile) {
    if (workload.places && tile.operand == (workload.shape.operands.size() > 1 ? 1 : 0)) {
        return [own = workload.places().subspan(tile.columns.begin)](Index j) { return own[j]; };
    }
    return Delivery::from(tile.columns.begin);
}

void TileRouter::load(Index sweep, Index tile, Block into) {
    if (sweep == original) {
        ends_.originals.load(tile, into);
    } else {
        ends_.checkpoints->load(sweep, tile, into);
    }
}

void TileRouter::scan(Index tile) {
    ends_.late_scan(lease_.memory().spare_block(tile), lease_.tiling()[tile].columns.begin,
                    lease_.plan().late_scan_threads);
}

std::span<const Index> TileRouter::places(Index tile) {
    const Span columns = lease_.tiling()[tile].columns;
    return lease_.workload().places().subspan(columns.begin, columns.size());
}

void TileRouter::check(Index tile, Block result) {
    const Tile& own = lease_.tiling()[tile];
    const Delivery::Places place = places_of(lease_.workload(), own);
    const bool scattered = lease_.plan().sorting == Sorting::in_download;
    ends_.check.add(
        own, {result, place, [&](Index j) { return scattered ? place(j) - own.columns.begin - j : 0; }});
}

void TileRouter::deliver(Index tile, Block result) {
    const Tile& own = lease_.tiling()[tile];
    const Delivery& delivery = ends_.delivery;
    if (lease_.plan().sorting == Sorting::early) {
        sorter_.add(own.columns, lease_.memory().operand(0).block(), lease_.workload().places(),
                    job_.threads);
    }
    delivery.pick_rows(result);
    if (delivery.waits()) {
        return;
    }
    delivery.write(result, places_of(lease_.workload(), own));
    if (delivery.matrix().durable() && (ends_.checkpoints != nullptr || job_.ranks.count > 1)) {
        output_checksums_[tile] = delivery.checksum_of(result);
    }
    if (delivery.matrix().durable() && ends_.checkpoints != nullptr) {
        delivery.sync();
        ends_.checkpoints->record_output(tile, output_checksums_[tile]);
    }
}

void TileRouter::reread(Span tiles, bool shows_check) {
    for (const Span round : split(tiles, job_.ranks.count)) {
        job_.ranks.together([&] {
            job_.progress("reread",
                          static_cast<double>(round.begin - tiles.begin) / static_cast<double>(tiles.size()));
            const Index tile = lease_.plan().first_tile_of(job_.ranks.rank, round.begin);
            if (tile >= round.end) {
                return;
            }
            const Block block = lease_.memory().spare_block(tile);
            ends_.delivery.read_back(block, places_of(lease_.workload(), lease_.tiling()[tile]));
            const std::uint64_t found = ends_.delivery.checksum_of(block);
            if (ends_.checkpoints != nullptr) {
                ends_.checkpoints->verify_output(tile, found);
            } else if (found != output_checksums_[tile]) {
                throw DamagedTile(fmt::format("tile {} of the output is damaged", tile));
            }
            if (shows_check) {
                check(tile, block);
            }
        });
    }
}

} // namespace tileinv
