#include "runtime/fit.hpp"

#include <numeric>

namespace tileinv {

namespace {

constexpr Index mib = Index{1} << 20;
/// Scales, pivots, probes and the sums of the check.
constexpr Index vector_bytes_a_row = 400;
/// A cuBLAS and a cuSOLVER handle, measured on an H100 with CUDA 13.
constexpr Index library_bytes_a_stream = 168 * mib;
constexpr Index loaded_kernel_bytes = 24 * mib;
/// The GPU maps each 4 KiB of pinned host memory with 8 bytes of its own.
constexpr Index pinned_bytes_a_table_byte = 512;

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
    const Index slot_bytes = shape.height() * plan.width * size;
    const Index all_bytes = plan.ranks == 1 ? shape.height() * shape.columns() * size : tiles * slot_bytes;
    const bool cpu_computes = std::ranges::count(plan.owners, host) > 0;
    plan.guest_slots = plan.ranks > 1 ? 3 : 0;
    plan.host_bytes =
        vector_bytes_a_row * shape.height() + plan.guest_slots * slot_bytes + workload.reader_bytes +
        (cpu_computes ? std::min<Index>(plan.cpu_workers(), tiles) * workspace_entries(plan.width) * size
                      : 0);
    const Index resident_bytes = workload.in_place ? 0 : all_bytes;
    plan.resident = !workload.streams && plan.host_bytes + resident_bytes <= machine.host_memory;
    const Index room = machine.host_memory - plan.host_bytes - (plan.resident ? resident_bytes : 0);
    if (room < 0 || (!plan.resident && workload.in_place)) {
        return false;
    }
    const Index reader_room = plan.resident ? room : room / 16;
    plan.readers = static_cast<int>(
        std::min<Index>(plan.cpus, 1 + reader_room / std::max<Index>(workload.reader_bytes, 1)));
    plan.readers = workload.reader_bytes == 0 ? plan.cpus : plan.readers;
    const Index more_readers = (plan.readers - 1) * workload.reader_bytes;
    plan.stores = workload.checkpoint || (!plan.resident && !workload.streams);
    plan.host_group = tiles;
    plan.batch = tiles;
    if (plan.resident) {
        plan.host_bytes += resident_bytes + more_readers;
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
    if (plan.host_slots < 2) {
        return false;
    }
    // The panels are read once for each group. A third of the budget may go to batches and their prefetch.
    const Index fewest_groups = ceil_div(tiles, plan.host_slots - (plan.host_slots >= 6 ? 2 : 1));
    const Index most_groups = ceil_div(3 * all_bytes, 2 * machine.host_memory);
    plan.host_group =
        ceil_div(tiles, candidate.long_batches ? std::max(fewest_groups, most_groups) : fewest_groups);
    plan.batch = std::max<Index>((plan.host_slots - plan.host_group) / 2, 1);
    return true;
}

/// Residues of `rows` x `columns` blocks of a product that is one tile deep, with one modulus to spare.
Index int8_bytes(const Plan& plan, const Shape& shape, Index rows, Index columns) {
    const Index depth = round_up(std::max(plan.width, leaf_width), 128);
    rows = std::min(rows, round_up(shape.height(), 32));
    columns = std::min(columns, round_up(plan.width, 256));
    const Index planes = GemmRates::int8_planes(shape.type) + (is_complex(shape.type) ? 3 : 1);
    return planes * (std::min<Index>(depth, 16384) * (rows + columns) + 4 * rows * columns) +
           16 * shape.height() + mib;
}

bool fit_gpu(Plan& plan, const Workload& workload, const Gpu& gpu, const Candidate& candidate) {
    const Shape& shape = workload.shape;
    StreamSetup setup{.height = shape.height(),
                      .width = plan.width,
                      .type = shape.type,
                      .gemm = candidate.gemm,
                      .int8_bytes = candidate.gemm == Gemm::native ? 0 : int8_bytes(plan, shape, 1024, 4096),
                      .rates = gpu.rates};
    const Index pinned =
        workload.in_place ? shape.height() * shape.columns() * size_of(shape.type) : plan.host_bytes;
    const Index fixed =
        plan.streams * library_bytes_a_stream + loaded_kernel_bytes + pinned / pinned_bytes_a_table_byte;
    const Index slot_bytes = plan.gpu_slot_bytes =
        round_up(device_stride(shape.height()) * plan.width * size_of(shape.type), StreamSetup::alignment);

    const Index tiles = shape.tiles(plan.width);
    const Index owned = std::ranges::count(plan.owners, static_cast<int>(plan.gpus.size()));
    const Index useful = std::min(tiles, owned + 3);
    const Index slots = std::min((gpu.memory - fixed - plan.streams * setup.bytes()) / slot_bytes, useful);
    if (slots < std::min<Index>(tiles, 2)) {
        return false;
    }
    if (candidate.gemm != Gemm::native) {
        const Index left = (gpu.memory - fixed - slots * slot_bytes) / plan.streams - setup.bytes();
        setup.int8_bytes =
            std::min(setup.spare_bytes() + left / StreamSetup::alignment * StreamSetup::alignment,
                     int8_bytes(plan, shape, 4096, 8192));
    }
    // One panel is in use while the next arrives.
    const Index for_panels = slots >= 4 ? 2 : 1;
    plan.gpus.push_back({.slots = slots,
                         .group = slots == tiles ? slots : slots - for_panels,
                         .setup = setup,
                         .bytes = fixed + slots * slot_bytes + plan.streams * setup.bytes()});
    return true;
}

} // namespace

std::optional<Plan> fit(const Workload& workload, const Machine& machine, const Candidate& candidate) {
    Plan plan;
    plan.width = candidate.width;
    plan.ranks = machine.ranks;
    plan.cpus = machine.cpus;
    plan.is_inline = candidate.is_inline;
    plan.streams = candidate.streams;
    plan.owners = deal(ceil_div(workload.shape.tiles(plan.width), plan.ranks), machine, candidate.cpu_share);
    plan.gpus.resize(machine.gpus.size()); // for cpu_workers()
    if (!fit_host(plan, workload, machine, candidate)) {
        return std::nullopt;
    }
    plan.gpus.clear();
    for (const Gpu& gpu : machine.gpus) {
        if (!fit_gpu(plan, workload, gpu, candidate)) {
            return std::nullopt;
        }
    }
    // Copying panels from the caller's memory again for each group beats pinning room for them all.
    if (workload.streams && !workload.files && plan.gpus.size() == 1 && candidate.cpu_share == 0 &&
        plan.host_slots > plan.gpus[0].group + 3) {
        plan.host_group = plan.gpus[0].group;
        const Index dropped = plan.host_slots - (plan.host_group + 3);
        plan.host_slots -= dropped;
        plan.host_bytes -= dropped * workload.shape.height() * plan.width * size_of(workload.shape.type);
    }
    return plan;
}

} // namespace tileinv
