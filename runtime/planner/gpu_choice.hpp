// Which of a machine's GPUs a job takes.
#pragma once

#include "runtime/accelerator.hpp"

#include <tileinv/options.hpp>

namespace tileinv {

/// How a notice begins if a job goes without a GPU that is there.
constexpr const char* without_gpu_notice = "this runs on";

struct GpuChoice {
    Accelerators accelerators;
    std::vector<Gpu> surveys;
    /// For each card that was looked at and cannot be used, why. Or why the driver shows none.
    std::vector<std::string> troubles;

    /// An explicit number of GPUs is obeyed or refused.
    void require(const Options& options, Index available) const;
};

/// Up to `wanted` of the candidates. Cards that are full or do not work are skipped, and the emptiest
/// preferred.
GpuChoice choose_gpus(const Accelerators& candidates, Index wanted, Scalar type, const Options& options);

} // namespace tileinv
