#include "runtime/tile_memory.hpp"

#include "codelets/cpu/cpu_blas.hpp"

namespace tileinv {

namespace {

constexpr Index page_bytes = 4096;
/// A small array shares its pages with other data, which another thread may be copying.
constexpr Index least_pinned_bytes = Index{8} << 20;

} // namespace

TileMemory::TileMemory(const Plan& plan, const Tiling& tiling, int rank, std::vector<Block> arrays)
    : plan_(plan), tiling_(tiling), arrays_(std::move(arrays)), cpu_blas_(plan.cpus) {
    if (!arrays_.empty()) {
        tiles_ = arrays_[0];
        return;
    }
    const Tile& last = tiling[tiling.count() - 1];
    const Index own_tiles = ceil_div(tiling.count() - rank, plan.ranks);
    const Index resident_columns =
        plan.ranks == 1 ? last.offset + last.columns.size() : own_tiles * plan.width;
    const Span own{0, plan.resident ? resident_columns : plan.host_slots * plan.width};
    const Span guests{own.end, own.end + plan.guest_slots * plan.width};
    arena_ = Buffer(tiling.height(), guests.end, tiling.type());
    tiles_ = arena_.block().columns_in(own);
    guests_ = arena_.block().columns_in(guests);
}

void TileMemory::open_gpus(Accelerators gpus) {
    closing_ = {};
    gpu_memory_.clear();
    gpus_ = std::move(gpus);
    for (std::size_t device = 0; device < gpus_.size(); ++device) {
        const Plan::Device& planned = plan_.gpus[device];
        gpu_memory_.push_back(gpus_[device]->allocate(planned.slots_bytes +
                                                      planned.pieces * plan_.gpu_piece_bytes +
                                                      plan_.streams * planned.setup.bytes()));
    }
}

void TileMemory::pin(Accelerator& gpu, int threads) {
    // Pinning would fault the pages in on one core.
    populate_pages(arena_.data(), arena_.block().bytes(), threads);
    std::vector<Block> blocks = arrays_.empty() ? std::vector{arena_.block()} : arrays_;
    std::ranges::sort(blocks, {}, &Block::data);
    // A copy cannot cross the edge of a pinned range, so operands that interleave or touch are pinned as one.
    for (auto next = blocks.begin(); next != blocks.end();) {
        std::byte* const begin = next->data;
        Index bytes = 0;
        for (; next != blocks.end() && next->data - begin < bytes + page_bytes; ++next) {
            bytes = std::max(bytes, next->data - begin + next->extent_bytes());
        }
        if (bytes >= least_pinned_bytes) {
            pinned_.push_back(gpu.pin(begin, bytes));
        }
    }
}

void TileMemory::close_gpus() {
    closing_ = std::async(std::launch::async, [this] {
        gpu_memory_.clear();
        pinned_.clear();
    });
}

Block TileMemory::block(const Slot& slot, Index tile) const {
    const Span columns{0, tiling_[tile].columns.size()};
    switch (slot.kind) {
    case Slot::Kind::resident:
        if (!arrays_.empty()) {
            return arrays_[tiling_[tile].operand].columns_in(tiling_[tile].columns);
        }
        return tiles_.columns_in(
            columns.shifted(plan_.ranks == 1 ? tiling_[tile].offset : tile / plan_.ranks * plan_.width));
    case Slot::Kind::pooled: return tiles_.columns_in(columns.shifted(slot.index * plan_.width));
    case Slot::Kind::guest: return guests_.columns_in(columns.shifted(slot.index * plan_.width));
    default: return gpu_block(slot, tile);
    }
}

Block TileMemory::gpu_block(const Slot& slot, Index tile) const {
    const Plan::Device& planned = plan_.gpus[slot.device];
    Index offset = slot.index * plan_.gpu_slot_bytes;
    Span rows = Span{0, device_stride(tiling_.band_rows())}.shifted(slot.first_row);
    if (slot.kind == Slot::Kind::gpu_piece) {
        offset = planned.slots_bytes + slot.index * plan_.gpu_piece_bytes;
        rows.end = rows.begin + device_stride(tiling_[0].columns.size());
    } else if (planned.packed) {
        offset = packed_offset(tiling_, tile);
        rows = packed_rows(tiling_[tile]);
    }
    return {gpu_memory_[slot.device].get() + (offset - rows.begin * size_of(tiling_.type())),
            tiling_[tile].rows.end, tiling_[tile].columns.size(), rows.size(), tiling_.type()};
}

void TileMemory::copy(Slot from, Slot to, Index tile, Span rows) const {
    gpus_[std::max(from.device, to.device)]->copy(from.device == host, block(from, tile).rows_in(rows),
                                                  block(to, tile).rows_in(rows), plan_.staging_threads);
}

void TileMemory::scatter(Slot from, Index tile, std::span<const Index> places) const {
    gpus_[from.device]->scatter(block(from, tile), tiles_, places, plan_.staging_threads);
}

Block TileMemory::spare_block(Index tile) const {
    return block({plan_.resident ? Slot::Kind::resident : Slot::Kind::pooled, host, 0, 0}, tile);
}

void TileMemory::compute(int device, Worker worker, const std::function<void(Blas&)>& work) {
    if (device == host) {
        auto& blas = cpu_blas_[worker];
        blas = blas ? std::move(blas) : make_cpu_blas();
        work(*blas);
        return;
    }
    const Plan::Device& planned = plan_.gpus[device];
    std::byte* memory = gpu_memory_[device].get() + planned.slots_bytes +
                        planned.pieces * plan_.gpu_piece_bytes + worker * planned.setup.bytes();
    const GpuFlops flops = gpus_[device]->compute(worker, planned.setup, memory, work);
    const std::lock_guard lock(counting_);
    gpu_flops_.add(flops);
}

} // namespace tileinv
