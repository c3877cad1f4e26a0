#pragma once

#include "codelets/cuda/device_list.hpp"
#include "codelets/cuda/staged_copy.hpp"
#include "runtime/accelerator.hpp"

#include <future>

namespace tileinv {

/// The part of a CUDA device that serves the matrices in its memory, outside its workers' tasks.
class CudaCard : public Accelerator {
public:
    explicit CudaCard(int device) : device_(device) {}

    Index free_memory() override;
    std::shared_ptr<std::byte> allocate(Index bytes) override;
    bool holds(const void* address) override;
    void wait_for(std::optional<void*> stream) override;
    void transfer(Block from, Block to, int threads) override;
    void convert(Block from, Block to, double real_factor, double imaginary_factor) override;
    void transpose(Block from, Block to, Transposing how, std::optional<Triangle> only) override;
    void gather_columns(Block block, std::span<const Index> origin) override;
    void pick(Block from, std::span<const Position> starts, Block host) override;
    std::vector<ColumnSize> measure_columns(Block columns, std::optional<Triangle> only,
                                            Index first) override;
    std::vector<double> sum_rows(Block columns, std::span<const ColumnWeights> weights) override;
    std::vector<std::array<double, 8>> sum_columns(Block columns, std::span<const double> weights,
                                                   std::span<const std::array<double, 8>> probes) override;

protected:
    int device() const { return device_; }

    /// Runs `work` on a thread of its own, since the current device and context belong to the host program.
    template <class Work>
    auto on_device(const Work& work) const {
        return std::async(std::launch::async,
                          [&] {
                              cuda::check(cudaSetDevice(device_), "start");
                              return work();
                          })
            .get();
    }

    /// A deleter for which a broken context is no further error.
    template <auto release>
    auto releasing() const {
        return [device = device_](void* memory) {
            std::thread([&] {
                return cudaSetDevice(device) == cudaSuccess && release(memory) == cudaSuccess;
            }).join();
        };
    }

    /// Runs `work(stream)` likewise, one at a time, on a stream that no worker uses.
    template <class Work>
    auto on_stream(const Work& work) {
        const std::lock_guard lock(using_stream_);
        return on_device([&] { return work(stream_ ? *stream_ : stream_.emplace(device_)); });
    }

    /// On a thread whose current device this is.
    void drop_stream();

private:
    int device_;
    std::mutex using_stream_;
    std::optional<cuda::PassStream> stream_;
    std::optional<cuda::StagedCopy> staged_;
};

} // namespace tileinv
