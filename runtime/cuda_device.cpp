#include "codelets/cuda/batched.hpp"
#include "codelets/cuda/cuda_blas.hpp"
#include "codelets/cuda/kernels.hpp"
#include "codelets/lu.hpp"
#include "runtime/cuda_card.hpp"
#include "runtime/cuda_rates.hpp"
#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

#include <atomic>
#include <map>

namespace tileinv {

namespace {

using cuda::check;

class CudaDevice final : public CudaCard {
public:
    using CudaCard::CudaCard;

    std::string name() const override { return fmt::format("GPU {} ({})", device(), properties().name); }
    std::uint64_t identity() const override {
        return checksum(std::as_bytes(std::span(properties().uuid.bytes)), 0);
    }
    Index total_memory() const override { return static_cast<Index>(properties().totalGlobalMem); }

    void require_working() override {
        if (works_) {
            return;
        }
        on_device([&] {
            const cuda::OwnedStream owned = cuda::make_stream();
            cudaStream_t stream = owned.get();
            const cuda::DeviceMemory entry = cuda::allocate(sizeof(double));
            cuda::fill_part(stream, Part::all, Block::packed(entry.get(), 1, 1, Scalar::float64), 1);
            check(cudaStreamSynchronize(stream), "run a kernel");
        });
        cuda::libraries();
        works_ = true;
    }

    Gpu survey(Scalar type, Index budget) override {
        require_working();
        const Index memory = std::min(budget, free_memory());
        constexpr Index enough_to_measure = Index{96} << 20;
        if (!measured_.contains(type) && memory >= enough_to_measure) {
            measured_[type] = on_device([&] { return cuda::rates_of_current_device(type, memory); });
        }
        Gpu gpu = measured_.contains(type) ? measured_[type] : Gpu{};
        gpu.memory = memory;
        return gpu;
    }

    // Memory that the caller has pinned already, or that cannot be, is copied as it is.
    std::shared_ptr<void> pin(std::byte* memory, Index bytes) override {
        if (on_device([&] { return cudaHostRegister(memory, bytes, cudaHostRegisterPortable); }) !=
            cudaSuccess) {
            return nullptr;
        }
        return {memory, releasing<cudaHostUnregister>()};
    }

    void invert_members(Block members) override {
        on_device([&] { cuda::invert_members(members); });
    }

    void warm_up(Scalar type, int streams) override {
        on_device([&] {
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

    void compute_aside(const StreamSetup& setup, const std::function<void(Blas&)>& work) override {
        on_stream([&](cudaStream_t stream) {
            const cuda::DeviceMemory memory = cuda::allocate(setup.bytes());
            cuda::CudaBlas blas(stream);
            blas.stream().assign(setup, memory.get());
            work(blas);
            blas.stream().wait();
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
            cudaSetDevice(device());
            blas_ = {};
            staged_ = {};
            streams_ = {};
            drop_stream();
        }).join();
    }

private:
    cuda::StagedCopy& staged_copy(bool upload, int threads) {
        auto& staged = staged_.at(upload ? 0 : 1);
        return staged && staged->threads() == threads ? *staged : staged.emplace(device(), threads);
    }

    /// Makes this the worker's device, and returns one of its streams.
    cudaStream_t select(int index) {
        check(cudaSetDevice(device()), "start");
        if (!streams_.at(index)) {
            streams_.at(index) = cuda::make_stream();
        }
        return streams_.at(index).get();
    }

    /// Asking takes about a millisecond.
    const cudaDeviceProp& properties() const {
        std::call_once(described_,
                       [&] { check(cudaGetDeviceProperties(&properties_, device()), "describe itself"); });
        return properties_;
    }

    mutable std::once_flag described_;
    mutable cudaDeviceProp properties_{};
    std::atomic<bool> works_ = false;
    std::array<cuda::OwnedStream, most_streams + 2> streams_;
    std::array<std::optional<cuda::StagedCopy>, 2> staged_;
    std::map<Scalar, Gpu> measured_;
    std::array<std::unique_ptr<cuda::CudaBlas>, most_streams> blas_;
};

struct Driver {
    Accelerators devices;
    CudaDriver description;
};

Driver start_driver() {
    const auto version = [](int number) {
        return fmt::format("CUDA {}.{}", number / 1000, number % 1000 / 10);
    };
    int supported = 0;
    int count = 0;
    cudaDriverGetVersion(&supported);
    const cudaError_t status = cudaGetDeviceCount(&count);
    Driver driver;
    driver.description.versions = fmt::format("tileinv was built with {}, and {}", version(CUDART_VERSION),
                                              supported == 0 ? "no NVIDIA driver is installed"
                                                             : "the driver supports " + version(supported));
    if (supported != 0 && status != cudaSuccess && status != cudaErrorNoDevice &&
        status != cudaErrorStubLibrary) {
        driver.description.trouble =
            status == cudaErrorInsufficientDriver
                ? fmt::format("the NVIDIA driver is too old ({}): update it, or build with an older toolkit",
                              driver.description.versions)
                : fmt::format("the NVIDIA driver did not start: {}", cudaGetErrorString(status));
    }
    for (int device = 0; status == cudaSuccess && device < count; ++device) {
        driver.devices.push_back(std::make_shared<CudaDevice>(device));
    }
    return driver;
}

const Driver& driver() {
    // Never destroyed, since factors with static storage may lie on its devices.
    static const Driver* const started = new Driver(std::async(std::launch::async, start_driver).get());
    return *started;
}

} // namespace

Accelerators find_cuda_devices() { return driver().devices; }

CudaDriver describe_cuda_driver() { return driver().description; }

} // namespace tileinv
