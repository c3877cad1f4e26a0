#pragma once

#include "codelets/gemm_rates.hpp"
#include "tiles/card.hpp"

#include <memory>

namespace tileinv {

/// What the plan knows of one GPU.
struct Gpu {
    Index memory = 0; ///< its budget
    GemmRates rates;
    double link_bytes = 0; ///< a second, each way
};

/// Which of a lane's workers runs a task.
using Worker = int;

/// A device with memory of its own. No call changes the calling thread's CUDA state.
class Accelerator : public Card {
public:
    /// Its number and model, for messages.
    virtual std::string name() const = 0;
    /// Equal for all processes that see this card.
    virtual std::uint64_t identity() const = 0;
    virtual Index total_memory() const = 0;
    /// Throws a ResourceError unless it runs our kernels, and its libraries are there.
    virtual void require_working() = 0;
    /// Its free memory and measured rates, using no more than `budget` to measure.
    virtual Gpu survey(Scalar type, Index budget) = 0;
    /// Speeds up copies of this host memory while the result lives.
    virtual std::shared_ptr<void> pin(std::byte* memory, Index bytes) = 0;

    /// Overwrites square matrices that lie packed side by side in host memory with the solutions of A X = I.
    /// A singular one comes back with entries that are not finite. It allocates a little over twice their
    /// size.
    virtual void invert_members(Block members) = 0;

    /// Loads its libraries' kernels, which the first tasks would otherwise wait for.
    virtual void warm_up(Scalar /*type*/, int /*streams*/) {}

    /// Runs `work` to its end, between jobs' tasks and in memory of its own.
    virtual void compute_aside(const StreamSetup& setup, const std::function<void(Blas&)>& work) = 0;

    // These run on its workers.

    /// To or from the host, whose memory is pinned if there are no `staging_threads`. Returns when it is
    /// done.
    virtual void copy(bool upload, Block from, Block to, int staging_threads) = 0;
    /// A staged download that takes column j to column places[j].
    virtual void scatter(Block from, Block to, std::span<const Index> places, int staging_threads) = 0;
    /// Runs `work` to its end, with `memory` of setup.bytes().
    virtual GpuFlops compute(Worker worker, const StreamSetup& setup, std::byte* memory,
                             const std::function<void(Blas&)>& work) = 0;
    /// Drops the streams and library handles that its workers used.
    virtual void leave_workers() = 0;
};

using Accelerators = std::vector<std::shared_ptr<Accelerator>>;

/// The compute workers of each accelerator. Two hide each other's launches and memory-bound kernels.
constexpr int most_streams = 2;

/// The visible CUDA devices. This starts the CUDA driver, but no context.
Accelerators find_cuda_devices();

struct CudaDriver {
    std::string versions; ///< its own and the toolkit's, in words
    std::string trouble;  ///< why a driver that is installed shows no devices
};
CudaDriver describe_cuda_driver();

} // namespace tileinv
