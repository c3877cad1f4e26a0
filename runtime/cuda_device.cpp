#include "codelets/cuda/batched.hpp"
#include "codelets/cuda/cuda_blas.hpp"
#include "codelets/cuda/staged_copy.hpp"
#include "codelets/lu.hpp"
#include "runtime/cuda_rates.hpp"
#include "tiles/checksum.hpp"

#include <future>
#include <map>

namespace tileinv {

namespace {

using cuda::check;

/// Runs `work` on a thread of its own, since the current device and context belong to the host program.
template <class Work>
auto on_device(int device, const Work& work) {
    return std::async(std::launch::async,
                      [&] {
                          check(cudaSetDevice(device), "start");
                          return work();
                      })
        .get();
}

/// A deleter for which a broken context is no further error.
template <auto release>
auto releasing_on(int device) {
    return [device](void* memory) {
        std::thread([&] {
            return cudaSetDevice(device) == cudaSuccess && release(memory) == cudaSuccess;
        }).join();
    };
}

class CudaDevice final : public Accelerator {
public:
    explicit CudaDevice(int device) : device_(device) {}

    std::uint64_t identity() const override {
        cudaDeviceProp properties{};
        check(cudaGetDeviceProperties(&properties, device_), "describe itself");
        return checksum(std::as_bytes(std::span(properties.uuid.bytes)), 0);
    }

    Gpu survey(Scalar type, Index budget) override {
        return on_device(device_, [&] {
            std::size_t free = 0;
            std::size_t total = 0;
            check(cudaMemGetInfo(&free, &total), "report its memory");
            const Index memory = std::min(budget, static_cast<Index>(free - free / 100));
            constexpr Index enough_to_measure = Index{96} << 20;
            if (!measured_.contains(type) && memory >= enough_to_measure) {
                measured_[type] = cuda::rates_of_current_device(type, memory);
            }
            Gpu gpu = measured_.contains(type) ? measured_[type] : Gpu{};
            gpu.memory = memory;
            return gpu;
        });
    }

    std::shared_ptr<std::byte> allocate(Index bytes) override {
        return {on_device(device_, [&] { return cuda::allocate(bytes).release(); }),
                releasing_on<cudaFree>(device_)};
    }

    // Memory that the caller has pinned already, or that cannot be, is copied as it is.
    std::shared_ptr<void> pin(std::byte* memory, Index bytes) override {
        if (on_device(device_, [&] { return cudaHostRegister(memory, bytes, cudaHostRegisterPortable); }) !=
            cudaSuccess) {
            return nullptr;
        }
        return {memory, releasing_on<cudaHostUnregister>(device_)};
    }

    void invert_members(Block members) override {
        on_device(device_, [&] { cuda::invert_members(members); });
    }

    void warm_up(Scalar type, int streams) override {
        on_device(device_, [&] {
            constexpr Index n = leaf_width;
            const StreamSetup setup{.height = n, .width = n, .type = type};
            for (Worker worker = 0; worker < streams; ++worker) {
                if (blas_.at(worker)) {
                    continue;
                }
                const cuda::DeviceMemory memory = cuda::allocate(setup.bytes() + n * n * size_of(type));
                compute(worker, setup, memory.get(), [&](Blas& blas) {
                    const Block identity = Block::packed(memory.get() + setup.bytes(), n, n, type);
                    Pivots pivots(n);
                    blas.fill(Part::all, identity, 1);
                    blas.potrf(identity);
                    lu::factor_for_inverse(n, {0, n}, pivots).run(blas, {}, identity);
                    lu::times_inverse_of_lower(n, {0, n}).run(blas, {}, identity);
                });
            }
        });
    }

    void copy(bool upload, Block from, Block to, int staging_threads) override {
        cudaStream_t stream = select(most_streams + (upload ? 0 : 1));
        if (staging_threads > 0) {
            cuda::StagedCopy& staged = staged_copy(upload, staging_threads);
            upload ? staged.upload(stream, from, to) : staged.download(stream, from, to);
            return;
        }
        cuda::start_copy(stream, from, to);
        // Sleeping leaves the core to others, but waking takes longer than a short copy.
        const cuda::Event copied = cuda::make_event(to.bytes() > Index{64} << 20 ? cudaEventBlockingSync : 0);
        check(cudaEventRecord(copied.get(), stream), "record an event");
        check(cudaEventSynchronize(copied.get()), "copy a tile");
    }

    void scatter(Block from, Block to, std::span<const Index> places, int staging_threads) override {
        cudaStream_t stream = select(most_streams + 1);
        staged_copy(false, staging_threads).download(stream, from, to, places);
    }

    GpuFlops compute(Worker worker, const StreamSetup& setup, std::byte* memory,
                     const std::function<void(Blas&)>& work) override {
        cudaStream_t stream = select(worker);
        auto& blas = blas_.at(worker);
        if (!blas) {
            blas = std::make_unique<cuda::CudaBlas>(stream);
        }
        blas->stream().assign(setup, memory);
        try {
            work(*blas);
        } catch (...) {
            cudaStreamSynchronize(stream);
            throw;
        }
        blas->stream().wait();
        return blas->take_flops();
    }

    void leave_workers() override {
        std::thread([&] {
            cudaSetDevice(device_);
            blas_ = {};
            staged_ = {};
            streams_ = {};
        }).join();
    }

private:
    cuda::StagedCopy& staged_copy(bool upload, int threads) {
        auto& staged = staged_.at(upload ? 0 : 1);
        return staged && staged->threads() == threads ? *staged : staged.emplace(device_, threads);
    }

    /// Makes this the worker's device, and returns one of its streams.
    cudaStream_t select(int index) {
        check(cudaSetDevice(device_), "start");
        if (!streams_.at(index)) {
            cudaStream_t created = nullptr;
            check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "create a stream");
            streams_.at(index).reset(created);
        }
        return streams_.at(index).get();
    }

    int device_;
    std::array<cuda::Owned<cudaStream_t, cudaStreamDestroy>, most_streams + 2> streams_;
    std::array<std::optional<cuda::StagedCopy>, 2> staged_;
    std::map<Scalar, Gpu> measured_;
    std::array<std::unique_ptr<cuda::CudaBlas>, most_streams> blas_;
};

} // namespace

Accelerators find_cuda_devices() {
    static const Accelerators devices = std::async(std::launch::async, [] {
                                            int count = 0;
                                            Accelerators found;
                                            const bool has_driver = cudaGetDeviceCount(&count) == cudaSuccess;
                                            for (int device = 0; has_driver && device < count; ++device) {
                                                found.push_back(std::make_shared<CudaDevice>(device));
                                            }
                                            return found;
                                        }).get();
    return devices;
}

} // namespace tileinv
