#pragma once

#include "runtime/accelerator.hpp"

namespace tileinv {

/// All that the plan assumes of a machine, where it does not measure. Rates are in bytes or flops a second.
/// Unless a comment says otherwise, the values are fitted to traces of an H100 80GB on PCIe 5 beside 16 Xeon
/// cores.
struct Profile {
    // Assumed: a local NVMe disk and a 200 Gb/s network.
    double disk_read = 2.2e9;
    double disk_write = 1.4e9;
    double network = 20e9;

    double host_bytes_a_core = 3.8e9;
    double pass_share = 1.15;         ///< of that rate, for a pass that only reads
    double short_column_rows = 12000; ///< columns of this height halve a pass's rate
    double first_touch_share = 0.65;
    double host_pass_seconds = 500e-6; ///< to wake all cores, and wait for the last
    double beside_copies = 1.1;        ///< how much slower a pass is while tiles are copied
    double beside_checks = 2.2;        ///< likewise for mirroring, while tiles are also checked
    double cpu_task_seconds = 10e-6;
    double cpu_job_share = 0.6; ///< of the cores' gemm rate, for a job that is too small for a simulation

    double ram_file_writes = 3.3e9; ///< writes to one file take turns
    double ram_file_reads = 17e9;
    double populating = 4.7e9; ///< a RAM file's pages, beside the sweeps
    double unmapping = 30e9;

    double pinning = 38e9;
    double unpinning = 58e9;
    double pinned_link_share = 0.92; ///< of a short copy's rate
    double staged_link_share = 0.72;
    double staged_bytes_a_thread = 5e9;
    /// A download is this much slower than an upload, and holds uploads up for the time that it loses.
    double download_slowdown = 1.4;

    double gpu_start_seconds = 0.4;    ///< for the CUDA driver, a context, the libraries and StarPU
    double first_task_seconds = 0.12;  ///< to load cuBLAS's and cuSOLVER's kernels
    double gpu_reopen_seconds = 0.004; ///< in place of both, if they are running
    double gpu_task_seconds = 60e-6;
    double gpu_seconds_a_pivot = 4e-6;
    double gpu_seconds_a_pivot_row = 5e-11;
    double int8_slowdown = 1.06; ///< on long runs, at the power limit
    double leaf_slowdown = 1.8;  ///< of cuBLAS's triangular routines, against its gemm

    // For stacks of small matrices.
    double member_flops_a_core = 20e9;
    double batched_flops = 1e12;
    double round_trip_bytes = 4e9;

    /// Stands in for GPUs that are not here, or not yet surveyed.
    Gpu gpu{.memory = Index{77} << 30,
            .rates = {.flops = 52e12, .int8_ops = 1500e12, .memory_bytes = 2.7e12, .fused_int8 = true},
            .link_bytes = 54e9};
};

} // namespace tileinv
