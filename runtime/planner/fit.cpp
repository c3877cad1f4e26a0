#include "runtime/planner/fit.hpp"

#include "codelets/int8/plan.hpp"

#include <numeric>

namespace tileinv {

namespace {

constexpr Index mib = Index{1} << 20;
/// Scales, pivots, probes and the sums of the check.
constexpr Index vector_bytes_a_row = 400;
constexpr Index product_vector_bytes_a_row = 80;
/// A cuBLAS and a cuSOLVER handle, measured on an H100 with CUDA 13.
constexpr Index library_bytes_a_stream = 168 * mib;
constexpr Index loaded_kernel_bytes = 24 * mib;
/// The GPU maps each 4 KiB of pinned host memory with 8 bytes of its own.
constexpr Index pinned_bytes_a_table_byte = 512;
constexpr Index shortest_early_sort = 30000;

/// Deals tiles out so that each device's count stays closest to its share.
std::vector<int> deal(Index tiles, const Machine& machine, double cpu_share) {
    std::vector<double> shares{machine.gpus.empty() ? 1 : cpu_share};
    const double total = std::accumulate(machine.gpus.begin(), machine.gpus.end(), 0.0,
                                         [](double sum, const Gpu& gpu) { return sum + gpu.rates.flops; });
    for (const Gpu& gpu : machine.gpus) {
        // Cards of one kind measure a little apart, and should still take turns.
        const double relative = gpu.rates.flops * static_cast<double>(machine.gpus.size()) / total;
        shares.push_back((1 - cpu_share) * (std::abs(relative - 1) < 0.1 ? 1 : relative) /
                         static_cast<double>(machine.gpus.size()));
    }
    const double dealt = std::accumulate(shares.begin(), shares.end(), 0.0);
    std::vector<double> credit(shares.size());
    std::vector<int> owners(tiles);
    for (int& owner : owners) {
        std::ranges::transform(credit, shares, credit.begin(), std::plus());
        const auto richest = std::ranges::max_element(credit);
        *richest -= dealt;
        owner = static_cast<int>(richest - credit.begin()) - 1;
    }
    return owners;
}

bool fit_host(Plan& plan, const Workload& workload, const Machine& machine, const Candidate& candidate) {
    const Shape& shape = workload.shape;
    const Index size = size_of(shape.type);
    const Index tiles = std::ssize(plan.owners);
    const Index slot_bytes = shape.tile_bytes(plan.width);
    const Index own_bytes = workload.bytes_in(Workload::Home::own, plan.width, plan.ranks);
    const bool needs_workspace =
        shape.kind == Shape::Kind::factoring && std::ranges::count(plan.owners, host) > 0;
    const bool streamed = workload.holding == Workload::Holding::streamed;

    plan.guest_slots = plan.ranks > 1 ? 3 : 0;
    plan.host_bytes =
        (shape.is_product()
             ? product_vector_bytes_a_row * (2 * shape.operands[0].rows + shape.operands[2].rows)
             : vector_bytes_a_row * shape.height()) +
        plan.guest_slots * shape.operands[0].rows * plan.width * size + workload.reader_bytes +
        4 * staging_buffer_bytes * plan.staging_threads * std::ssize(plan.gpus) +
        (needs_workspace ? std::min<Index>(plan.cpu_workers(), tiles) * workspace_entries(plan.width) * size
                         : 0);
    // Each slot has room for the largest tile, which is a waste where the operands' heights differ much.
    plan.resident = (!streamed || 2 * own_bytes <= tiles * slot_bytes) &&
                    plan.host_bytes + own_bytes <= machine.host_memory;
    const Index room = machine.host_memory - plan.host_bytes - (plan.resident ? own_bytes : 0);
    if (room < 0 || (!plan.resident && (workload.is_in_place(0) || workload.card != nullptr ||
                                        workload.holding == Workload::Holding::settled))) {
        return false;
    }
    const Index reader_room = plan.resident ? room : room / 16;
    plan.readers = static_cast<int>(
        std::min<Index>(plan.cpus, 1 + reader_room / std::max<Index>(workload.reader_bytes, 1)));
    plan.readers = workload.reader_bytes == 0 ? plan.cpus : plan.readers;
    const Index more_readers = (plan.readers - 1) * workload.reader_bytes;
    plan.stores = workload.checkpoint || (!plan.resident && !streamed);
    plan.host_group = tiles;
    plan.batch = tiles;
    if (plan.resident) {
        plan.host_bytes += own_bytes + more_readers;
        // Only finished groups survive a kill, but each GPU needs two tiles of a group to hide its transfers.
        plan.host_group =
            plan.stores ? round_up(ceil_div(tiles, 8), std::max<Index>(2 * std::ssize(plan.gpus), 1)) : tiles;
        return true;
    }

    plan.host_slots = std::min((room - more_readers) / slot_bytes, tiles);
    plan.host_bytes += plan.host_slots * slot_bytes + more_readers;
    if (plan.host_slots == tiles) {
        return true;
    }
    const Index slots_a_tile = shape.is_product() ? 2 : 1;
    if (plan.host_slots <= slots_a_tile) {
        return false;
    }
    // The panels are read once for each group. A third of the budget may go to batches and their prefetch.
    const Index fewest_groups = ceil_div(tiles, plan.host_slots - (plan.host_slots >= 6 ? 2 : 1));
    const Index most_groups = ceil_div(3 * own_bytes, 2 * machine.host_memory);
    const Index groups = candidate.long_batches ? std::max(fewest_groups, most_groups) : fewest_groups;
    plan.host_group = std::max<Index>(ceil_div(tiles, groups) / slots_a_tile, 1);
    plan.batch = std::max<Index>((plan.host_slots - plan.host_group * slots_a_tile) / 2, 1);
    return true;
}

/// A stream's setup, with INT8 blocks of up to `rows` x `columns` for a product that is one tile deep.
StreamSetup stream_setup(const Shape& shape, const Gpu& gpu, const Candidate& candidate, Index rows,
                         Index columns, Scheme scheme) {
    const ProductShape block{std::min(rows, shape.height()), std::min(columns, candidate.width),
                             int8_depth_for(candidate.width)};
    StreamSetup setup{.height = shape.height(),
                      .width = candidate.width,
                      .type = shape.type,
                      .gemm = candidate.gemm,
                      .rates = gpu.rates};
    if (candidate.gemm != Gemm::native) {
        setup.int8_bytes = int8_norms_bytes(setup) +
                           int8_bytes_for(gpu.rates, block, shape.type, scheme, usual_moduli(shape.type) + 1);
    }
    return setup;
}

bool fit_gpu(Plan& plan, const Workload& workload, const Gpu& gpu, const Candidate& candidate) {
    const Shape& shape = workload.shape;
    const Index size = size_of(shape.type);
    const auto slot_bytes = [&](Index rows) {
        return round_up(device_stride(rows) * plan.width * size, StreamSetup::alignment);
    };
    plan.gpu_slot_bytes = slot_bytes(shape.band_rows(plan.width));
    plan.gpu_piece_bytes =
        shape.is_product() ? slot_bytes(std::min(plan.width, shape.operands[0].columns)) : 0;

    const Scheme scheme = plan.width >= narrowest_strassen ? Scheme::strassen : Scheme::plain;
    StreamSetup setup = candidate.roomy_gemm ? stream_setup(shape, gpu, candidate, 2048, 8192, scheme)
                                             : stream_setup(shape, gpu, candidate, 1024, 4096, Scheme::plain);
    const auto [height, columns] = shape.operands[0];
    const Index home_bytes =
        plan.on_card.empty() || workload.is_in_place(0) ? 0 : device_stride(height) * columns * size;
    const Index fixed = home_bytes + plan.streams * library_bytes_a_stream + loaded_kernel_bytes +
                        pinned_bytes(workload, plan) / pinned_bytes_a_table_byte;
    const Index room = gpu.memory - fixed - plan.streams * setup.bytes();

    // A plan that stores is kept if Cholesky fails, so it needs room for whole columns.
    Shape stored = shape;
    stored.panels = plan.stores && shape.kind == Shape::Kind::factoring ? Shape::Panels::whole : shape.panels;
    const Tiling tiling(stored, plan.width);
    const Index tiles = tiling.others().end - plan.on_card.size();
    const Index owned = std::ranges::count(plan.owners, static_cast<int>(plan.gpus.size()));
    const Index useful = std::min(tiles, owned + 3);
    const Index packed_bytes =
        round_up(packed_offset(plan, tiling, tiling.others().end), StreamSetup::alignment);
    const bool packed = !shape.is_product() && useful == tiles && packed_bytes <= room;
    // Each tile of a group needs a piece, and so does the next task.
    const Index slots =
        packed
            ? tiles
            : std::min((room + plan.gpu_piece_bytes) / (plan.gpu_slot_bytes + plan.gpu_piece_bytes), useful);
    if (room < 0 || slots < std::min<Index>(tiles, 2)) {
        return false;
    }
    const Index pieces = shape.is_product() ? slots - 1 : 0;
    const Index slots_bytes = packed ? packed_bytes : slots * plan.gpu_slot_bytes;
    const Index used = slots_bytes + pieces * plan.gpu_piece_bytes;
    const Index left = (room - used) / plan.streams / StreamSetup::alignment * StreamSetup::alignment;
    setup.int8_bytes =
        std::min(setup.spare_bytes() + left,
                 stream_setup(shape, gpu, candidate, most_block_rows, most_block_columns, scheme).int8_bytes);
    // One panel is in use while the next arrives.
    const Index for_panels = slots >= 4 && plan.on_card.empty() ? 2 : 1;
    plan.gpus.push_back({.slots = slots,
                         .group = slots == tiles ? slots : slots - for_panels,
                         .pieces = pieces,
                         .packed = packed,
                         .slots_bytes = slots_bytes,
                         .setup = setup,
                         .bytes = fixed + used + plan.streams * setup.bytes()});
    return true;
}

bool is_for_one_staged_gpu(const Plan& plan) {
    return plan.gpus.size() == 1 && plan.staging_threads > 0 && plan.on_card.empty() &&
           std::ranges::count(plan.owners, host) == 0;
}

/// No tile can come back before the scan has ended, so the GPU must hold enough to stay busy until then.
int late_scan_threads(const Workload& workload, const Plan& plan) {
    const bool pays = workload.is_in_place(0) && workload.shape.operands.size() == 1 &&
                      is_for_one_staged_gpu(plan) && 3 * plan.gpus[0].slots >= 2 * std::ssize(plan.owners);
    return pays ? std::max(plan.cpus - plan.staging_threads - plan.streams, 0) : 0;
}

} // namespace

bool writes_few_columns(const Workload& workload, const Machine& machine) {
    constexpr Index columns_that_busy_a_core = 512;
    const Shape& shape = workload.shape;
    return shape.kind == Shape::Kind::substituting &&
           shape.columns() - shape.operands[0].columns <
               columns_that_busy_a_core * machine.cpus * machine.ranks;
}

Sorting sorting_for(const Workload& workload, const Plan& plan) {
    const Shape& shape = workload.shape;
    if (!workload.is_in_place(0) || workload.result != 0 || !workload.places) {
        return Sorting::none;
    }
    if (is_for_one_staged_gpu(plan) && plan.gpus[0].packed && !workload.finishes_on_host) {
        return Sorting::in_download;
    }
    // Sorting early moves some columns twice, which is free only while a GPU still has work.
    const bool early = !plan.gpus.empty() && plan.on_card.empty() &&
                       (!plan.gpus[0].packed || shape.height() >= shortest_early_sort);
    return early ? Sorting::early : Sorting::afterwards;
}

Index pinned_bytes(const Workload& workload, const Plan& plan) {
    if (plan.staging_threads > 0) {
        return 0;
    }
    return workload.bytes_in(Workload::Home::in_place) + (workload.is_all_in_place() ? 0 : plan.host_bytes);
}

Index packed_offset(const Plan& plan, const Tiling& tiling, Index tile) {
    Index entries = 0;
    for (Index earlier = plan.on_card.end; earlier < tile; ++earlier) {
        entries += packed_rows(tiling[earlier]).size() * tiling[earlier].columns.size();
    }
    return entries * size_of(tiling.type());
}

std::optional<Plan> fit(const Workload& workload, const Machine& machine, const Candidate& candidate) {
    if (workload.card != nullptr && candidate.cpu_share > 0) {
        return std::nullopt;
    }
    Plan plan;
    plan.width = candidate.width;
    plan.ranks = machine.ranks;
    plan.cpus = machine.cpus;
    plan.is_inline = candidate.is_inline;
    plan.streams = candidate.streams;
    plan.on_card.end =
        workload.card != nullptr ? ceil_div(workload.shape.operands[0].columns, plan.width) : 0;
    if (const auto gpus = static_cast<int>(machine.gpus.size()); gpus > 0 && !candidate.pinned) {
        plan.staging_threads = std::clamp(machine.cpus / gpus / 2, 1, most_staging_threads);
    }
    // Beside GPUs tiles are too wide for one core.
    plan.cores_share_tasks =
        !machine.gpus.empty() || candidate.is_inline || writes_few_columns(workload, machine);
    const Index tiles = workload.shape.tiles(plan.width);
    if (workload.shape.is_product() && plan.ranks > 1) {
        plan.partners = {tiles - ceil_div(workload.shape.operands[2].columns, plan.width), tiles};
    }
    plan.owners =
        deal(ceil_div(tiles, plan.ranks) + (plan.partners.empty() ? 0 : 1), machine, candidate.cpu_share);
    plan.gpus.resize(machine.gpus.size());
    if (!fit_host(plan, workload, machine, candidate)) {
        return std::nullopt;
    }
    // A job that spills needs its cores for checksums, and pins its few slots in a moment.
    if (plan.staging_threads > 0 && plan.stores && !plan.resident) {
        return std::nullopt;
    }
    plan.gpus.clear();
    for (const Gpu& gpu : machine.gpus) {
        if (!fit_gpu(plan, workload, gpu, candidate)) {
            return std::nullopt;
        }
    }
    plan.sorting = sorting_for(workload, plan);
    plan.late_scan_threads = late_scan_threads(workload, plan);
    // Converting panels from the caller's memory again for each group beats making room for them all.
    if (const Index enough = plan.gpus.size() == 1 ? 2 * plan.gpus[0].group + 3 : plan.host_slots;
        workload.shape.is_product() && workload.medium != Workload::Medium::disk &&
        candidate.cpu_share == 0 && plan.host_slots > enough) {
        plan.host_group = plan.gpus[0].group;
        plan.host_bytes -=
            (std::exchange(plan.host_slots, enough) - enough) * workload.shape.tile_bytes(plan.width);
    }
    return plan;
}

} // namespace tileinv
