#include "runtime/resources.hpp"

namespace tileinv {

void describe(const Plan& plan, Resources& resources) {
    resources.gpus = static_cast<int>(plan.gpus.size()) * plan.ranks;
    resources.cpus = plan.cpus;
    resources.ranks = plan.ranks;
    resources.cpu_share =
        static_cast<double>(std::ranges::count(plan.owners, host)) / static_cast<double>(plan.owners.size());
    resources.tile_width = plan.width;
    resources.gemm = plan.gpus.empty() || plan.gpus[0].setup.gemm == Gemm::native ? Gemm::native : Gemm::int8;
    resources.peak_host_bytes = plan.host_bytes;
    resources.peak_gpu_bytes =
        plan.gpus.empty() ? 0 : std::ranges::max(plan.gpus, {}, &Plan::Device::bytes).bytes;
}

void describe(const GpuFlops& flops, Report& report) {
    const double products = flops.int8 + flops.skipped + flops.products;
    report.gemm = flops.int8 > 0 ? Gemm::int8 : Gemm::native;
    report.int8_fraction = (flops.int8 + flops.skipped) / std::max(products, 1.0);
    report.skipped_fraction = flops.skipped / std::max(products, 1.0);
    report.native_fraction = (flops.products + flops.triangular) / std::max(products + flops.triangular, 1.0);
    report.moduli = flops.moduli / std::max(flops.int8, 1.0);
}

void add_traffic(const Totals& totals, Resources& resources) {
    resources.scratch_bytes_written += totals.scratch_written;
    resources.scratch_bytes_read += totals.scratch_read;
    resources.bytes_to_gpu += totals.of(Lane::upload);
    resources.bytes_from_gpu += totals.of(Lane::download);
    resources.network_bytes += totals.of(Lane::send);
}

} // namespace tileinv
