#include "runtime/tile_memory.hpp"

#include "codelets/cpu/cpu_blas.hpp"

namespace tileinv {

namespace {

constexpr Index page_bytes = 4096;
/// A small array shares its pages with other data, which another thread may be copying.
constexpr Index least_pinned_bytes = Index{8} << 20;

} // namespace

TileMemory::TileMemory(const Plan& plan, const Tiling& tiling, const std::vector<Block>& arrays, Card* card)
    : plan_(plan), tiling_(tiling), cpu_blas_(plan.cpus) {
    const Shape& shape = tiling.shape();
    for (std::size_t operand = 0; plan.resident && operand < shape.operands.size(); ++operand) {
        const auto [rows, columns] = shape.operands[operand];
        operands_.push_back(arrays[operand].empty() ? TiledMatrix(rows, columns, shape.type, plan.width,
                                                                  plan.ranks, operand == 0 ? card : nullptr)
                                                    : TiledMatrix(arrays[operand]));
    }
    if (!plan.resident) {
        pool_ = Buffer(shape.tile_bytes(plan.width) / size_of(shape.type), plan.host_slots, shape.type);
    }
    if (plan.guest_slots > 0) {
        guests_ = Buffer(shape.operands[0].rows * plan.width, plan.guest_slots, shape.type);
    }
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
    std::vector<Block> blocks;
    const auto add = [&](Block block, bool untouched) {
        if (block.card != nullptr) {
            return;
        }
        if (untouched && block.bytes() >= least_pinned_bytes) {
            populate_pages(block.data, block.bytes(), threads); // pinning would fault them in on one core
        }
        if (!block.empty()) {
            blocks.push_back(block);
        }
    };
    add(pool_.block(), true);
    add(guests_.block(), true);
    for (const TiledMatrix& matrix : operands_) {
        add(matrix.block(), !matrix.is_callers());
    }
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
    const Tile& own = tiling_[tile];
    const auto in = [&](const Buffer& slots) {
        return Block::packed(slots.block().at(0, slot.index), own.rows.end, own.columns.size(),
                             tiling_.type());
    };
    switch (slot.kind) {
    case Slot::Kind::resident: return operands_[own.operand].tile(own.columns);
    case Slot::Kind::pooled: return in(pool_);
    case Slot::Kind::guest: return in(guests_);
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
        offset = packed_offset(plan_, tiling_, tile);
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
    gpus_[from.device]->scatter(block(from, tile), operands_[0].block(), places, plan_.staging_threads);
}

Block TileMemory::spare_block(Index tile) const {
    return block({plan_.resident ? Slot::Kind::resident : Slot::Kind::pooled, host, 0, 0}, tile);
}

Block TileMemory::spare_columns(int index) const {
    if (plan_.resident) {
        return operands_[index].block();
    }
    const Block all = pool_.block();
    const Index rows = tiling_.shape().operands[index].rows;
    return Block::packed(all.data, rows, all.rows * all.columns / rows, all.type);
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
