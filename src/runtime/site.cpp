#include "runtime/site.hpp"

#include "codelets/cpu_blas.hpp"

namespace tileinv {

Site::Site(const Plan& plan, const Tiling& tiling, int rank, Block array, Accelerators gpus)
    : plan_(plan), tiling_(tiling), gpus_(std::move(gpus)), tiles_(array), cpu_blas_(plan.cpus) {
    if (array.data != nullptr) {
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

void Site::open_gpus() {
    closing_ = {};
    gpu_memory_.clear();
    for (std::size_t device = 0; device < gpus_.size(); ++device) {
        const Plan::Device& planned = plan_.gpus[device];
        gpu_memory_.push_back(gpus_[device]->allocate(planned.slots * plan_.gpu_slot_bytes +
                                                      plan_.streams * planned.setup.bytes()));
    }
}

void Site::pin() {
    // A small array shares its pages with other data, which another thread may be copying.
    const Block all = arena_.data() != nullptr ? arena_.block() : tiles_;
    if (!gpus_.empty() && all.extent_bytes() >= Index{8} << 20) {
        arena_.populate(plan_.cpus); // pinning would fault the pages in on one core
        pinned_ = gpus_[0]->pin(all.data, all.extent_bytes());
    }
}

void Site::close_gpus() {
    closing_ = std::async(std::launch::async, [this] {
        gpu_memory_.clear();
        pinned_.reset();
    });
}

Block Site::block(const Slot& slot, Index tile) const {
    const Span columns{0, tiling_[tile].columns.size()};
    switch (slot.kind) {
    case Slot::Kind::resident:
        return tiles_.columns_in(
            columns.shifted(plan_.ranks == 1 ? tiling_[tile].offset : tile / plan_.ranks * plan_.width));
    case Slot::Kind::pooled: return tiles_.columns_in(columns.shifted(slot.index * plan_.width));
    case Slot::Kind::guest: return guests_.columns_in(columns.shifted(slot.index * plan_.width));
    default:
        return {gpu_memory_[slot.device].get() + slot.index * plan_.gpu_slot_bytes, tiling_.height(),
                columns.end, device_stride(tiling_.height()), tiling_.type()};
    }
}

Block Site::spare_block(Index tile) const {
    return block({plan_.resident ? Slot::Kind::resident : Slot::Kind::pooled, host, 0, 0}, tile);
}

void Site::compute(int device, Worker worker, const std::function<void(Blas&)>& work) {
    if (device == host) {
        auto& blas = cpu_blas_[worker];
        blas = blas ? std::move(blas) : make_cpu_blas();
        work(*blas);
        return;
    }
    const Plan::Device& planned = plan_.gpus[device];
    std::byte* memory =
        gpu_memory_[device].get() + planned.slots * plan_.gpu_slot_bytes + worker * planned.setup.bytes();
    const GemmFlops flops = gpus_[device]->compute(worker, planned.setup, memory, work);
    const std::lock_guard lock(counting_);
    gpu_flops_.all += flops.all;
    gpu_flops_.int8 += flops.int8;
}

} // namespace tileinv
