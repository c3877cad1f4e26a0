// Each CUDA codelet against its CPU twin.
#include "codelets/cholesky.hpp"
#include "codelets/cpu/cpu_blas.hpp"
#include "codelets/cuda/staged_copy.hpp"
#include "codelets/lu.hpp"
#include "codelets/substitution.hpp"
#include "support/cuda_fixture.hpp"

namespace tileinv::testing {
namespace {

class Cuda : public OnGpu {
protected:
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
        for (const TriangularFactor factor : {TriangularFactor{Part::upper},
                                              {Part::upper, Op::adjoint},
                                              {Part::strictly_lower, Op::adjoint}}) {
            expect_twins(substitute(factor, n, own, 53), plain, other);
        }
    }
}

TEST_F(Cuda, CholeskyCodeletsMatchTheCpu) {
    for (const Scalar type : all_types) {
        const Index n = 1400;
        const Span first{0, 90};
        const Span second{90, type == Scalar::float64 ? 1201 : 161};
        const Dense a = definite(n, type);
        Pivots pivots(n);
        const Dense earlier = expect_twins(chol::factor(n, first, pivots), a, columns_of(a, first));
        const Dense updated = expect_twins(chol::eliminate(n, first, second), earlier, columns_of(a, second));
        const Dense later = expect_twins(chol::factor(n, second, pivots), a, updated);
        const Dense inverted = expect_twins(chol::invert(n, second), a, later);
        expect_twins(chol::apply_inverse(n, second, first), inverted, earlier);
        expect_twins(chol::apply_adjoint(n, second, first, Op::adjoint), inverted, earlier);
        expect_twins(chol::square(n, second), a, inverted);
        expect_twins(substitute({Part::lower}, n, second, 90), later, earlier);
        expect_twins(substitute({Part::lower, Op::adjoint}, n, second, 90), later, earlier);
    }
}

TEST_F(Cuda, SolvesWithAnyTriangle) {
    for (const Scalar type : all_types) {
        for (const Index n : {1, 64, 203, 300}) {
            const Dense t(n, n, type, [&, random = uniform(n, n, type)](Index i, Index j) {
                return i == j ? 2.0 + random(i, j) : random(i, j) / 8.0;
            });
            for (const Part part : {Part::upper, Part::lower, Part::strictly_lower}) {
                for (const Op op : {Op::none, Op::adjoint, Op::transpose}) {
                    expect_twins({"trsm",
                                  {},
                                  [&](Blas& blas, Block triangle, Block b) {
                                      blas.trsm(Side::left, {triangle, part, op}, b);
                                  }},
                                 t, uniform(n, 3, type, 2));
                    expect_twins({"trsm",
                                  {},
                                  [&](Blas& blas, Block triangle, Block b) {
                                      blas.trsm(Side::right, {triangle, part, op}, b);
                                  }},
                                 t, uniform(301, n, type, 2));
                }
            }
        }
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

} // namespace
} // namespace tileinv::testing
