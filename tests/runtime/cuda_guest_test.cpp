#include "codelets/cuda/cuda_support.hpp"
#include "runtime/host_limits.hpp"
#include "support/places.hpp"
#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"

#include <future>

namespace tileinv::testing {
namespace {

class Gpu : public InFolder {
protected:
    void SetUp() override {
        InFolder::SetUp();
        TILEINV_NEEDS_GPU();
    }

    static Index free_memory() {
        std::size_t free = 0;
        std::size_t total = 0;
        cuda::check(cudaMemGetInfo(&free, &total), "report its memory");
        return static_cast<Index>(free);
    }

    /// Inverts a matrix with more than 2³¹ entries, and returns the largest error against a closed form.
    static double error_at_size(Index n, const auto& entry, const auto& inverse, Structure structure) {
        const Buffer buffer(n, n, Scalar::float64);
        const Block a = buffer.block();
        parallel_for(allocated_cpus(), n, [&](Index j) {
            std::generate_n(a.column<double>(j), n, [&, i = Index{0}]() mutable { return entry(i++, j); });
        });
        const Report report = invert({a.column<double>(0), n, n, Layout::column_major},
                                     {.gpu_memory = Index{6} << 30, .gpus = 1});
        EXPECT_EQ(report.structure, structure);
        std::vector<double> errors(n);
        parallel_for(allocated_cpus(), n, [&](Index j) {
            double sum = 0;
            for (Index i = 0; i < n; ++i) {
                sum += std::abs(a.column<double>(j)[i] - inverse(i, j));
            }
            errors[j] = std::isnan(sum) ? INFINITY : sum;
        });
        return std::ranges::max(errors);
    }
};

TEST_F(Gpu, TheHostProgramKeepsItsAllocations) {
    setenv("HOME", std::filesystem::current_path().c_str(), 1); // where StarPU has never been calibrated
    const Dense own = uniform(100, 100);
    const cuda::DeviceMemory memory = cuda::allocate(own.block().bytes());
    cuda::check(cudaMemcpy(memory.get(), own.block().data, own.block().bytes(), cudaMemcpyDefault), "copy");
    const auto call = [] { EXPECT_EQ(expect_inverts(uniform(1100, 1100), {.gpus = 1}).gpus, 1); };
    call();
    const Index free = free_memory();
    auto other = std::async(std::launch::async, call);
    call();
    other.get();
    expect_inverts(uniform(100, 100), on_cpu(Scalar::float64, 16));
    EXPECT_GE(free_memory(), free - (Index{8} << 20));

    const Dense kept(100, 100);
    cuda::check(cudaMemcpy(kept.block().data, memory.get(), kept.block().bytes(), cudaMemcpyDefault), "copy");
    EXPECT_EQ(kept, own);
}

TEST_F(Gpu, WaitsForTheCallersStream) {
    const Dense a = uniform(500, 500);
    const Index bytes = a.block().bytes();
    const cuda::DeviceMemory memory = cuda::allocate(2 * bytes);
    cuda::check(cudaMemcpy(memory.get() + bytes, a.block().data, bytes, cudaMemcpyDefault), "copy");
    const cuda::OwnedStream stream = cuda::make_stream();
    for (const std::optional<void*> named : {std::optional<void*>(stream.get()), {}}) {
        cudaMemsetAsync(memory.get(), 0, bytes, stream.get());
        cudaLaunchHostFunc(
            stream.get(), [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(700)); },
            nullptr);
        cudaMemcpyAsync(memory.get(), memory.get() + bytes, bytes, cudaMemcpyDefault, stream.get());
        invert({reinterpret_cast<double*>(memory.get()), 500, 500, Layout::column_major}, {.stream = named});
        const Dense x(500, 500);
        cuda::check(cudaMemcpy(x.block().data, memory.get(), bytes, cudaMemcpyDefault), "copy");
        EXPECT_LT(inverse_ratio(a, x), 30);
    }
}

TEST_F(Gpu, TakesMemoryThatIsAlreadyPinned) {
    const Dense a = uniform(1100, 1100);
    const Dense x = a.as(a.type);
    cuda::check(cudaHostRegister(x.block().data, x.block().bytes(), cudaHostRegisterDefault), "pin");
    invert(x.view(), {.gpus = 1});
    EXPECT_EQ(cudaHostUnregister(x.block().data), cudaSuccess);
    EXPECT_LT(inverse_ratio(a, x), 30);
}

// The rows of I + 1 1ᵀ in a shuffled order, so that nearly every pivot is a swap.
TEST_F(Gpu, LargeAndPivotHeavy) {
    static constexpr Index n = 46'349; // a prime
    const auto row = [](Index i) { return (i * 7919 + 13) % n; };
    EXPECT_LT(error_at_size(
                  n, [&](Index i, Index j) { return row(i) == j ? 2.0 : 1.0; },
                  [&](Index i, Index j) { return (row(j) == i ? 1 : 0) - 1.0 / (n + 1); },
                  Structure::general),
              1e-6);
}

TEST_F(Gpu, LargeAndPositiveDefinite) {
    static constexpr Index n = 50'000;
    EXPECT_LT(error_at_size(
                  n, [](Index i, Index j) { return i == j ? 2.0 : 1.0; },
                  [](Index i, Index j) { return (i == j ? 1 : 0) - 1.0 / (n + 1); },
                  Structure::positive_definite),
              1e-6);
}

} // namespace
} // namespace tileinv::testing
