#pragma once

#include "codelets/cuda/cuda_blas.hpp"
#include "codelets/cuda/residue_product.hpp"
#include "support/places.hpp"

namespace tileinv::testing {

class OnGpu : public ::testing::Test {
protected:
    void SetUp() override { TILEINV_NEEDS_GPU(); }

    /// Rates that make Strassen's scheme the faster one, or the slower.
    static GemmRates int8_rates(bool fused, bool strassen) {
        return {1, strassen ? 1e6 : 1e20, 1e12, fused && cuda::has_fused_product()};
    }

    /// Runs `work` on device copies of the matrices, and returns the last one.
    static Dense on_gpu(const std::vector<Dense>& matrices, Gemm gemm,
                        const std::function<void(Blas&, const std::vector<Block>&)>& work,
                        GpuFlops* flops = nullptr, GemmRates rates = int8_rates(true, false)) {
        Dense result = matrices.back();
        const StreamSetup setup{.height = result.rows,
                                .width = std::max(result.columns, matrices[0].columns),
                                .type = result.type,
                                .gemm = gemm,
                                .int8_bytes = Index{160} << 20,
                                .rates = rates};
        const cuda::DeviceMemory memory = cuda::allocate(setup.bytes());
        cuda::CudaBlas blas(cudaStreamPerThread);
        blas.stream().assign(setup, memory.get());
        std::vector<cuda::DeviceMemory> copies;
        std::vector<Block> blocks;
        for (const Dense& matrix : matrices) {
            copies.push_back(cuda::allocate(matrix.block().bytes()));
            blocks.push_back(Block::packed(copies.back().get(), matrix.rows, matrix.columns, matrix.type));
            cuda::check(cudaMemcpyAsync(blocks.back().data, matrix.block().data, matrix.block().bytes(),
                                        cudaMemcpyDefault, blas.stream()),
                        "copy");
        }
        work(blas, blocks);
        blas.stream().wait();
        cuda::check(
            cudaMemcpy(result.block().data, blocks.back().data, result.block().bytes(), cudaMemcpyDefault),
            "copy");
        if (flops != nullptr) {
            *flops = blas.take_flops();
        }
        return result;
    }
};

} // namespace tileinv::testing
