#include "runtime/residency.hpp"

namespace tileinv {

Residency::Residency(const ScheduleContext& context, std::vector<Index> versions)
    : plan_(context.plan), tiling_(context.tiling), executor_(context.executor), bindings_(context.bindings),
      result_(context.result), versions_(std::move(versions)), newest_(tiling_.count(), host) {
    for (int rank = 0; rank < plan_.ranks; ++rank) {
        if (!is_here(rank)) {
            continue;
        }
        // Resident slots are never given up, so each is simply the place of the tile that claims it.
        nodes_.push_back({plan_.resident
                              ? SlotCache(Slot::Kind::resident, host, std::ssize(plan_.owners), next_token_)
                              : SlotCache(Slot::Kind::pooled, host, plan_.host_slots, next_token_),
                          SlotCache(Slot::Kind::guest, host, plan_.guest_slots, next_token_),
                          {},
                          {},
                          next_token_++,
                          next_token_++});
        for (int device = 0; device < std::ssize(plan_.gpus); ++device) {
            nodes_.back().gpus.emplace_back(Slot::Kind::gpu, device, plan_.gpus[device].slots, next_token_);
            nodes_.back().gpu_pieces.emplace_back(Slot::Kind::gpu_piece, device, plan_.gpus[device].pieces,
                                                  next_token_);
        }
        for (Index tile = 0; plan_.resident && tile < tiling_.count(); ++tile) {
            if (plan_.rank_of(tile) != rank) {
                continue;
            }
            const bool loaded = context.loaded(tiling_[tile].operand) && versions_[tile] == original;
            nodes_.back().tiles.claim(tile).rows = loaded ? tiling_[tile].rows : Span{};
        }
    }
}

void Residency::submit(Task task) {
    if (task.device != host) {
        task.uses.back() = {gpus_in_use, false};
    }
    if (task.lane == Lane::download) {
        task.uses[2] = {scanned, false};
    }
    executor_.submit(std::move(task));
}

Index Residency::bytes_of(Index tile, Span rows) const {
    return rows.size() * tiling_[tile].columns.size() * size_of(tiling_.type());
}

SlotCache::Entry& Residency::at_home(int rank, Index tile) {
    if (rank != plan_.rank_of(tile)) {
        return *node(rank).guests.find(tile);
    }
    SlotCache::Entry& entry = node(rank).tiles.claim(tile);
    const bool starts_blank = tiling_.partner(tile) >= 0;
    if (std::exchange(entry.rows, tiling_[tile].rows).empty() && !starts_blank) {
        submit({"load",
                Lane::read,
                rank,
                host,
                tile,
                {Use{entry.slot.token, true}, Use{plan_.stores ? stored(tile) : -1, false}},
                [run = bindings_, slot = entry.slot, tile, version = versions_[tile]](Worker) {
                    run->io.load(version, tile, run->memory.block(slot, tile));
                },
                {},
                tiling_.bytes(tile),
                versions_[tile] != original});
    }
    flush(tile);
    return entry;
}

SlotCache::Entry& Residency::on_gpu(int rank, int device, Index tile, Span rows, bool overwritten) {
    if (plan_.on_card.contains(tile)) {
        return at_home(rank, tile);
    }
    SlotCache::Entry& entry = node(rank).gpus[device].claim(tile, [&](Index leaving) {
        if (rank == plan_.rank_of(leaving) && newest_[leaving] == device) {
            flush(leaving);
        }
    });
    if (entry.rows.empty() || !entry.rows.contains(rows)) {
        const Slot home = at_home(rank, tile).slot;
        entry.rows = rows;
        entry.slot.first_row = rows.begin / tiling_.band_rows() * tiling_.band_rows();
        if (!overwritten) {
            copy(rank, tile, rows, home, entry.slot);
        }
    }
    return entry;
}

void Residency::flush(Index tile) {
    if (const int device = std::exchange(newest_[tile], host); device != host) {
        Node& owner = node(plan_.rank_of(tile));
        const SlotCache::Entry& newest = *owner.gpus[device].find(tile);
        copy(plan_.rank_of(tile), tile, newest.rows, newest.slot, owner.tiles.find(tile)->slot);
    }
}

void Residency::copy(int rank, Index tile, Span rows, Slot from, Slot to) {
    const bool upload = from.device == host;
    submit({upload ? "upload" : "download",
            upload ? Lane::upload : Lane::download,
            rank,
            std::max(from.device, to.device),
            tile,
            {Use{from.token, false}, Use{to.token, true}},
            [=, run = bindings_](Worker) { run->memory.copy(from, to, tile, rows); },
            {},
            bytes_of(tile, rows)});
}

Slot Residency::written_slot(const Codelet& codelet, int device, Index tile) {
    const int rank = plan_.rank_of(tile);
    Node& here = node(rank);
    SlotCache::Entry* home = here.tiles.find(tile);
    // A resident tile's rows above are written while a GPU still works on its others.
    if (codelet.writes_above && plan_.resident) {
        Slot slot = home->slot;
        slot.token = -1;
        return slot;
    }
    // The host slot is held too, for the tile to come back to.
    (home != nullptr ? *home : at_home(rank, tile)).held = true;
    SlotCache::Entry& written =
        device == host    ? at_home(rank, tile)
        : codelet.product ? on_gpu(rank, device, tile, codelet.panel_rows, codelet.product->overwrites)
                          : on_gpu(rank, device, tile, tiling_[tile].rows);
    written.held = true;
    for (int other = 0; other < std::ssize(here.gpus); ++other) {
        if (other != device) {
            here.gpus[other].invalidate(tile);
        }
    }
    newest_[tile] = plan_.on_card.contains(tile) ? host : device;
    return written.slot;
}

Slot Residency::partner_slot(int device, Index tile, Span rows) {
    const int rank = plan_.rank_of(tile);
    const Index partner = tiling_.partner(tile);
    SlotCache::Entry& home = at_home(rank, partner);
    home.held = true;
    if (device == host) {
        return home.slot;
    }
    Slot piece = node(rank).gpu_pieces[device].take_oldest();
    piece.first_row = rows.begin;
    copy(rank, partner, rows, home.slot, piece);
    return piece;
}

void Residency::run(Codelet codelet, int device, Index panel, Index tile) {
    const int rank = plan_.rank_of(tile);
    const Slot written = written_slot(codelet, device, tile);
    std::optional<Slot> read;
    std::optional<Slot> partner;
    if (codelet.product) {
        partner = partner_slot(device, tile, codelet.product->partner_rows);
    }
    if (panel >= 0) {
        read = (device == host ? at_home(rank, panel) : on_gpu(rank, device, panel, codelet.panel_rows)).slot;
    }
    Task task{codelet.name,
              Lane::compute,
              rank,
              device,
              tile,
              {Use{written.token, true}, Use{read ? read->token : -1, false},
               partner ? Use{partner->token, false} : Use{in_turn_ && device != host ? turn : -1, true},
               Use{device == host && tiling_[tile].rows.begin > 0 ? above(tile) : -1, true}},
              {},
              codelet.work};
    task.body = [=, run = bindings_, partner_tile = tiling_.partner(tile),
                 codelet = std::move(codelet)](Worker worker) {
        TileMemory& memory = run->memory;
        const Block panel_block = read ? memory.block(*read, panel) : Block{};
        memory.compute(device, worker, [&](Blas& blas) {
            blas.tolerate(codelet.tolerance != nullptr ? *codelet.tolerance : Tolerance{});
            partner ? codelet.product->run(blas, panel_block, memory.block(*partner, partner_tile),
                                           memory.block(written, tile))
                    : codelet.run(blas, panel_block, memory.block(written, tile));
        });
    };
    submit(std::move(task));
}

void Residency::share(Index panel, Span rows) {
    const int owner = plan_.rank_of(panel);
    for (int hop = 0; hop + 1 < plan_.ranks; ++hop) {
        const int from = (owner + hop) % plan_.ranks;
        const int to = (from + 1) % plan_.ranks;
        if (is_here(from)) {
            const Slot slot = at_home(from, panel).slot;
            submit({"send",
                    Lane::send,
                    from,
                    host,
                    panel,
                    {Use{slot.token, false}, Use{node(from).sending, true}},
                    [=, run = bindings_, executor = &executor_](Worker) {
                        run->ranks.send(!executor->failed(), run->memory.block(slot, panel).rows_in(rows),
                                        run->io.swaps(panel));
                    },
                    {},
                    bytes_of(panel, rows)});
        }
        if (is_here(to)) {
            const Slot slot = node(to).guests.claim(panel).slot;
            std::ranges::for_each(node(to).gpus, [&](SlotCache& gpu) { gpu.invalidate(panel); });
            const Use message{is_here(from) ? node(from).sending : -1, false};
            submit({"receive",
                    Lane::receive,
                    to,
                    host,
                    panel,
                    {Use{slot.token, true}, Use{node(to).receiving, true}, message},
                    [=, run = bindings_](Worker) {
                        run->ranks.receive(run->memory.block(slot, panel).rows_in(rows),
                                           run->io.swaps(panel));
                    }});
        }
    }
}

void Residency::release_gpu(Index tile) {
    const int device = plan_.owner_of(tile);
    SlotCache::Entry* entry = device == host ? nullptr : node(plan_.rank_of(tile)).gpus[device].find(tile);
    if (entry != nullptr && std::exchange(entry->held, false) && !plan_.gpus[device].packed) {
        flush(tile); // now, so that the slot is free by the time it is wanted
    }
}

void Residency::scan_late() {
    for (Index tile = 0; tile < tiling_.count(); ++tile) {
        submit({"scan",
                Lane::check,
                0,
                host,
                tile,
                {Use{scanned, true}},
                [=, run = bindings_](Worker) { run->io.scan(tile); },
                {},
                // It takes as long as this would on all cores.
                bytes_of(tile, {0, tiling_.height()}) * plan_.cpus / (2 * plan_.late_scan_threads)});
    }
}

void Residency::leave_gpus() {
    if (bindings_ != nullptr && !plan_.gpus.empty()) {
        submit({"leave GPUs",
                Lane::read,
                bindings_->ranks.rank,
                host,
                -1,
                {Use{gpus_in_use, true}},
                [run = bindings_](Worker) { run->memory.close_gpus(); }});
    }
}

void Residency::release_host(Index tile) {
    for (const Index held : {tile, tiling_.partner(tile)}) {
        if (held >= 0) {
            node(plan_.rank_of(tile)).tiles.find(held)->held = false;
        }
    }
}

void Residency::host_task(const char* name, Lane lane, Index tile, bool scratch, bool writes,
                          std::function<void(TileIo&, Block)> work) {
    const int rank = plan_.rank_of(tile);
    const Slot slot = at_home(rank, tile).slot;
    submit({name,
            lane,
            rank,
            host,
            tile,
            {Use{slot.token, writes}, Use{scratch ? stored(tile) : -1, true}},
            [=, run = bindings_, work = std::move(work)](Worker) {
                work(run->io, run->memory.block(slot, tile));
            },
            {},
            scratch ? tiling_.bytes(tile) : bytes_of(tile, {0, tiling_[tile].rows.end}),
            scratch});
}

void Residency::keep(Index sweep, Index tile) {
    host_task("spill", Lane::write, tile, true, false,
              [=](TileIo& io, Block block) { io.keep(sweep, tile, block); });
    versions_[tile] = sweep;
}

void Residency::scatter(Index tile) {
    const int rank = plan_.rank_of(tile);
    const int device = std::exchange(newest_[tile], host);
    const Slot from = node(rank).gpus[device].find(tile)->slot;
    // The last panel follows every upload, so no original is overwritten too soon.
    submit({"download",
            Lane::download,
            rank,
            device,
            tile,
            {Use{from.token, false}, Use{node(rank).tiles.find(tile)->slot.token, true}},
            [=, run = bindings_](Worker) { run->memory.scatter(from, tile, run->io.places(tile)); },
            {},
            tiling_.bytes(tile)});
}

void Residency::deliver(Index tile) {
    if (plan_.sorting == Sorting::in_download) {
        scatter(tile);
    }
    host_task("check", Lane::check, tile, false, false,
              [=](TileIo& io, Block block) { io.check(tile, block); });
    if (tiling_[tile].operand != result_) {
        return;
    }
    // Sorting moves the columns, and picking moves a solution's rows, so both follow the check.
    const bool is_solution = tiling_[tile].operand > 0 && !tiling_.shape().is_product();
    host_task("write", Lane::write, tile, false, plan_.sorting == Sorting::early || is_solution,
              [=](TileIo& io, Block block) { io.deliver(tile, block); });
}

} // namespace tileinv
