// Each CUDA codelet against its CPU twin.
#include "codelets/cholesky.hpp"
#include "codelets/cpu_blas.hpp"
#include "codelets/cuda/cuda_blas.hpp"
#include "codelets/cuda/residue_product.hpp"
#include "codelets/cuda/staged_copy.hpp"
#include "codelets/lu.hpp"
#include "support/places.hpp"

namespace tileinv::testing {
namespace {

class Cuda : public ::testing::Test {
protected:
    void SetUp() override { TILEINV_NEEDS_GPU(); }

    /// Rates that make Strassen's scheme the faster one, or the slower.
    static GemmRates int8_rates(bool fused, bool strassen) {
        return {1, strassen ? 1e6 : 1e20, 1e12, fused && cuda::has_fused_product()};
    }

    /// Runs `work` on device copies of the matrices, and returns the last one.
    static Dense on_gpu(const std::vector<Dense>& matrices, Gemm gemm,
                        const std::function<void(Blas&, const std::vector<Block>&)>& work,
                        GemmFlops* flops = nullptr, GemmRates rates = int8_rates(true, false)) {
        Dense result = matrices.back();
        const StreamSetup setup{.height = result.rows,
                                .width = std::max(result.columns, matrices[0].columns),
                                .type = result.type,
                                .gemm = gemm,
                                .int8_bytes = Index{101} << 20,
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

    /// Returns the CPU's result.
    static Dense expect_twins(const Codelet& codelet, const Dense& panel, const Dense& tile) {
        const Dense found = on_gpu({panel, tile}, Gemm::native, [&](Blas& blas, const auto& blocks) {
            codelet.run(blas, blocks[0], blocks[1]);
        });
        Dense expected = tile;
        codelet.run(*make_cpu_blas(), panel.block(), expected.block());
        EXPECT_LT(distance(found, expected), 2e4 * unit_roundoff(tile.type) * one_norm(expected))
            << codelet.name << " " << name(tile.type);
        return expected;
    }

    static Dense columns_of(const Dense& a, Span span) {
        return {a.rows, span.size(), a.type, [&](Index i, Index j) { return a(i, span.begin + j); }};
    }
};

TEST_F(Cuda, LuCodeletsMatchTheCpu) {
    for (const Scalar type : all_types) {
        const Index n = 1500;
        const Span own{200, type == Scalar::float64 ? 1301 : 277};
        // Large entries in shuffled rows make both choose the same pivots.
        const Dense tile = uniform(n, own.size(), type);
        for (Index j = 0; j < own.size(); ++j) {
            tile.set(own.begin + (j * 7 + 500) % (n - own.begin), j, 60);
        }
        const Dense other = uniform(n, 53, type, 2);
        Pivots pivots(n);
        const Dense panel = expect_twins(lu::factor_for_inverse(n, own, pivots), other, tile);
        expect_twins(lu::apply_panel(n, own, 53, pivots), panel, other);
        expect_twins(lu::times_inverse_of_lower(n, own), other, panel);
        const Dense plain = expect_twins(lu::factor(n, own, pivots), other, tile);
        expect_twins(lu::eliminate(n, own, 53, pivots), plain, other);
        expect_twins(lu::back_substitute(own, 53), plain, other);
    }
}

TEST_F(Cuda, CholeskyCodeletsMatchTheCpu) {
    for (const Scalar type : all_types) {
        const Index n = 1400;
        const Span first{0, 90};
        const Span second{90, type == Scalar::float64 ? 1201 : 161};
        const Dense a = definite(n, type);
        Pivots pivots(n);
        const Dense earlier = expect_twins(cholesky::factor(n, first, pivots), a, columns_of(a, first));
        const Dense updated =
            expect_twins(cholesky::eliminate(n, first, second), earlier, columns_of(a, second));
        const Dense later = expect_twins(cholesky::factor(n, second, pivots), a, updated);
        const Dense inverted = expect_twins(cholesky::invert(n, second), a, later);
        expect_twins(cholesky::apply_inverse(n, second, first), inverted, earlier);
        expect_twins(cholesky::apply_adjoint(n, second, first), inverted, earlier);
        expect_twins(cholesky::square(n, second), a, inverted);
        expect_twins(cholesky::forward_substitute(n, second, 90), later, earlier);
        expect_twins(cholesky::back_substitute(n, second, 90), later, earlier);
    }
}

TEST_F(Cuda, ScalingIsExact) {
    const std::vector<double> rows(300, 0x1p-7);
    const std::vector<double> columns(40, 0x1p20);
    for (const Scalar type : all_types) {
        const Dense a = uniform(300, 40, type);
        const Dense found = on_gpu({a}, Gemm::native, [&](Blas& blas, const auto& blocks) {
            blas.scale(Part::lower, blocks[0], rows, columns);
        });
        make_cpu_blas()->scale(Part::lower, a.block(), rows, columns);
        EXPECT_EQ(found, a);
    }
}

TEST_F(Cuda, Int8GemmMatchesTheCpuInAnyShape) {
    for (const Scalar type : all_types) {
        for (const auto& [m, n, k] : {std::array{1, 1, 1}, {33, 7, 130}, {1201, 530, 1100}}) {
            for (const Op op_a : {Op::none, Op::adjoint}) {
                for (const Op op_b : {Op::none, Op::adjoint}) {
                    const Dense a = op_a == Op::none ? uniform(m, k, type) : uniform(k, m, type);
                    const Dense b = op_b == Op::none ? uniform(k, n, type, 2) : uniform(n, k, type, 2);
                    const Dense c = uniform(m, n, type, 3);
                    GemmFlops flops;
                    const Dense found = on_gpu(
                        {a, b, c}, Gemm::int8,
                        [&](Blas& blas, const auto& blocks) {
                            blas.gemm(-1, op_a, blocks[0], op_b, blocks[1], 1, blocks[2]);
                        },
                        &flops);
                    make_cpu_blas()->gemm(-1, op_a, a.block(), op_b, b.block(), 1, c.block());
                    EXPECT_EQ(flops.int8, flops.all);
                    EXPECT_LT(distance(found, c), 16 * unit_roundoff(type) * (one_norm(c) + 1))
                        << m << " " << name(type);
                }
            }
        }
    }
}

TEST_F(Cuda, Int8KernelsAndSchemesAgreeToTheLastBit) {
    for (const Scalar type : all_types) {
        for (const Op op : {Op::none, Op::adjoint}) {
            constexpr Index m = 2003;
            constexpr Index n = 1001;
            constexpr Index k = 1999;
            const std::vector operands{op == Op::none ? uniform(m, k, type) : uniform(k, m, type),
                                       op == Op::none ? uniform(k, n, type, 2) : uniform(n, k, type, 2),
                                       uniform(m, n, type, 3)};
            const auto with = [&](bool fused, bool strassen) {
                const GemmRates rates = int8_rates(fused, strassen);
                EXPECT_EQ(plan_int8(rates, {m, n, k}, type, usual_moduli(type), 100 << 20)
                                  .value_or(Int8Plan{})
                                  .scheme == Scheme::strassen,
                          strassen && !is_complex(type));
                GemmFlops flops;
                Dense found = on_gpu(
                    operands, Gemm::int8,
                    [&](Blas& blas, const auto& blocks) {
                        blas.gemm(-1, op, blocks[0], op, blocks[1], 1, blocks[2]);
                    },
                    &flops, rates);
                EXPECT_EQ(flops.int8, flops.all);
                return found;
            };
            const Dense plain = with(false, false);
            for (const Dense& other : {with(true, false), with(false, true), with(true, true)}) {
                EXPECT_LT(distance(other, plain), unit_roundoff(type) * one_norm(plain) / 2) << name(type);
            }
        }
    }
}

TEST_F(Cuda, StagedCopiesMoveBlocksOfAnyShape) {
    cuda::StagedCopy staged(0, 3);
    for (const auto& [rows, columns] : {std::array<Index, 2>{1, 1}, {777, 1500}, {400'001, 3}}) {
        const Dense from = uniform(rows + 2, columns, Scalar::float64);
        const Dense to = uniform(rows + 2, columns, Scalar::float64, 2);
        const Dense expected = uniform(rows + 2, columns, Scalar::float64, 2);
        copy(from.block().rows_in({0, rows}), expected.block().rows_in({1, rows + 1}));
        const cuda::DeviceMemory memory = cuda::allocate(8 * (rows + 5) * columns);
        const Block device{memory.get(), rows, columns, rows + 5, Scalar::float64};
        staged.upload(cudaStreamPerThread, from.block().rows_in({0, rows}), device);
        staged.download(cudaStreamPerThread, device, to.block().rows_in({1, rows + 1}));
        EXPECT_TRUE(to == expected) << rows;
    }
}

TEST_F(Cuda, Int8GemmKeepsSmallEntriesOrStandsAside) {
    // Large entries of a meet small ones of b, so each term of a product is about 1.
    for (const double range : {1.0, 8.0, 40.0, 1e3, 1e30}) {
        const auto grade = [&](Index l) { return l % 2 == 0 ? range : 1; };
        const Dense a(100, 512, Scalar::float64, [&](Index i, Index l) {
            return (1 + centred_uniform(i * 512 + l)) * grade(l) * std::pow(10, i - 50);
        });
        const Dense b(512, 60, Scalar::float64, [&](Index l, Index j) {
            return j == 9 ? 0 : (1 + centred_uniform(~(j * 512 + l))) / grade(l);
        });
        GemmFlops flops;
        const Dense found = on_gpu(
            {a, b, Dense(100, 60, a.type, [](Index, Index) { return NAN; })}, Gemm::int8,
            [&](Blas& blas, const auto& blocks) {
                blas.gemm(1, Op::none, blocks[0], Op::none, blocks[1], 0, blocks[2]);
            },
            &flops);
        const Dense expected = product(a, b);
        EXPECT_EQ(flops.int8 > 0, range < 1e30) << range;
        for (Index index = 0; index < 6000; ++index) {
            ASSERT_LE(std::abs(found(index % 100, index / 100) - expected(index % 100, index / 100)),
                      4e-15 * std::abs(expected(index % 100, index / 100)))
                << range;
        }
    }
}

} // namespace
} // namespace tileinv::testing
