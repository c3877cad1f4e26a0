// The INT8 gemm, alone and in whole inversions.
#include "codelets/cpu/cpu_blas.hpp"
#include "support/cuda_fixture.hpp"

namespace tileinv::testing {
namespace {

constexpr Tolerance normwise{.entrywise = false};

class Int8 : public OnGpu {
protected:
    /// c - op(a) op(b)
    Dense updated(const Dense& a, const Dense& b, const Dense& c, Tolerance tolerance = {},
                  GemmRates rates = int8_rates(true, false), Op op_a = Op::none, Op op_b = Op::none) {
        return on_gpu(
            {a, b, c}, Gemm::int8,
            [&](Blas& blas, const auto& blocks) {
                blas.tolerate(tolerance);
                blas.gemm(-1, op_a, blocks[0], op_b, blocks[1], 1, blocks[2]);
            },
            &flops, rates);
    }

    static Dense on_the_cpu(const Dense& a, const Dense& b, Dense c, Op op_a = Op::none, Op op_b = Op::none) {
        make_cpu_blas()->gemm(-1, op_a, a.block(), op_b, b.block(), 1, c.block());
        return c;
    }

    static double worst_entry(const Dense& found, const Dense& expected) {
        double worst = 0;
        for (Index j = 0; j < found.columns; ++j) {
            for (Index i = 0; i < found.rows; ++i) {
                const double error = std::abs(found(i, j) - expected(i, j));
                worst = error == 0 || error / std::abs(expected(i, j)) <= worst
                            ? worst
                            : error / std::abs(expected(i, j));
            }
        }
        return worst;
    }

    /// A positive number from 0.5 to 1.5.
    static double near_one(Index i, Index j) { return 1 + centred_uniform((i << 20) + j); }
    double moduli() const { return flops.moduli / flops.int8; }

    GpuFlops flops;
};

TEST_F(Int8, MatchesTheCpuInAnyShape) {
    for (const Scalar type : all_types) {
        for (const auto& [m, n, k] : {std::array{1, 1, 1}, {33, 7, 130}, {1201, 530, 1100}}) {
            for (const Op op_a : {Op::none, Op::adjoint}) {
                for (const Op op_b : {Op::none, Op::adjoint}) {
                    const Dense a = op_a == Op::none ? uniform(m, k, type) : uniform(k, m, type);
                    const Dense b = op_b == Op::none ? uniform(k, n, type, 2) : uniform(n, k, type, 2);
                    const Dense c = uniform(m, n, type, 3);
                    EXPECT_LT(distance(updated(a, b, c, {}, int8_rates(true, false), op_a, op_b),
                                       on_the_cpu(a, b, c, op_a, op_b)),
                              16 * unit_roundoff(type) * (one_norm(on_the_cpu(a, b, c, op_a, op_b)) + 1))
                        << m << " " << name(type);
                    EXPECT_EQ(flops.int8, product_flops(m, n, k));
                }
            }
        }
    }
}

TEST_F(Int8, KernelsAndSchemesAgreeToTheLastBit) {
    constexpr Index m = 2003;
    constexpr Index n = 1001;
    constexpr Index k = 1999;
    for (const Scalar type : all_types) {
        for (const Op op : {Op::none, Op::adjoint}) {
            const Dense a = op == Op::none ? uniform(m, k, type) : uniform(k, m, type);
            const Dense b = op == Op::none ? uniform(k, n, type, 2) : uniform(n, k, type, 2);
            const auto with = [&](bool fused, bool strassen) {
                const GemmRates rates = int8_rates(fused, strassen);
                const auto plan = plan_int8(rates, {m, n, k}, Part::all, type, usual_moduli(type), 159 << 20);
                EXPECT_EQ(plan.value_or(Int8Plan{}).scheme == Scheme::strassen, strassen);
                Dense found = updated(a, b, uniform(m, n, type, 3), normwise, rates, op, op);
                EXPECT_EQ(moduli(), usual_moduli(type));
                return found;
            };
            const Dense plain = with(false, false);
            for (const Dense& other : {with(true, false), with(false, true), with(true, true)}) {
                EXPECT_LT(distance(other, plain), unit_roundoff(type) * one_norm(plain) / 100) << name(type);
            }
        }
    }
}

TEST_F(Int8, HerkWritesOnlyItsTriangle) {
    constexpr Index n = 1301;
    for (const Scalar type : all_types) {
        for (const bool fused : {false, true}) {
            for (const Op op : {Op::none, Op::adjoint}) {
                const Dense a = op == Op::none ? uniform(n, 700, type) : uniform(700, n, type);
                const Dense c = uniform(n, n, type, 2);
                const Dense found = on_gpu(
                    {a, c}, Gemm::int8,
                    [&](Blas& blas, const auto& blocks) {
                        blas.herk(-1, op, blocks[0], op == Op::none ? Op::adjoint : Op::none, 1, blocks[1]);
                    },
                    &flops, int8_rates(fused, false));
                make_cpu_blas()->herk(-1, op, a.block(), op == Op::none ? Op::adjoint : Op::none, 1,
                                      c.block());
                EXPECT_EQ(flops.int8, product_flops(n, n, 700) / 2);
                EXPECT_LT(distance(found, c), 16 * unit_roundoff(type) * one_norm(c)) << name(type);
                EXPECT_EQ(found(3, 4), c(3, 4));
                EXPECT_EQ(found(n - 1, n - 1).imag(), 0);
            }
        }
    }
}

TEST_F(Int8, IsExactWhereFloatingPointIs) {
    for (const Scalar type : {Scalar::float64, Scalar::complex128}) {
        const auto small_integers = [&](Index rows, Index columns) {
            return Dense(rows, columns, type, [](Index i, Index j) {
                return Complex(std::round(9 * centred_uniform(i * 4096 + j)),
                               static_cast<double>((i + j) % 3));
            });
        };
        const Dense a = small_integers(600, 900);
        const Dense b = small_integers(900, 520);
        const Dense c = small_integers(600, 520);
        for (const GemmRates rates :
             {int8_rates(false, false), int8_rates(false, true), int8_rates(true, true)}) {
            EXPECT_EQ(distance(updated(a, b, c, normwise, rates), on_the_cpu(a, b, c)), 0) << name(type);
            EXPECT_GT(flops.int8, 0);
        }
    }
}

TEST_F(Int8, BalancesLargeEntriesThatMeetSmallOnes) {
    for (const double range : {1.0, 40.0, 1e3, 1e25}) {
        const auto grade = [&](Index l) { return l % 2 == 0 ? range : 1; };
        const Dense a(100, 512, Scalar::float64,
                      [&](Index i, Index l) { return near_one(i, l) * grade(l) * std::pow(10, i - 50); });
        const Dense b(512, 60, Scalar::float64,
                      [&](Index l, Index j) { return j == 9 ? 0 : near_one(l, j) / grade(l); });
        for (const Tolerance tolerance : {Tolerance{}, normwise}) {
            EXPECT_LT(worst_entry(updated(a, b, Dense(100, 60), tolerance), on_the_cpu(a, b, Dense(100, 60))),
                      4e-15)
                << range;
            EXPECT_LE(moduli(), 15) << range;
        }
    }
}

TEST_F(Int8, ScatteredZerosDoNotStopIt) {
    const auto sparse = [](Index i, Index j) { return mix(i * 4096 + j) % 3 == 0 ? near_one(i, j) : 0; };
    const Dense a(300, 1000, Scalar::float64, sparse);
    const Dense b(1000, 200, Scalar::float64, sparse);
    EXPECT_LT(worst_entry(updated(a, b, Dense(300, 200)), on_the_cpu(a, b, Dense(300, 200))), 4e-15);
    EXPECT_EQ(flops.products, 0);
}

TEST_F(Int8, KeepsEachEntryOfADecayingProductOrStandsAside) {
    for (const double rate : {0.0, 0.01, 0.1, 1.0}) {
        const Dense a(400, 400, Scalar::float64, [&](Index i, Index j) {
            return near_one(i, j) * std::exp(-rate * static_cast<double>(std::abs(i - j)));
        });
        EXPECT_LT(worst_entry(updated(a, a, Dense(400, 400)), on_the_cpu(a, a, Dense(400, 400))), 4e-15)
            << rate;
        EXPECT_EQ(flops.int8 > 0, rate < 0.1) << rate;
        updated(a, a, Dense(400, 400), normwise);
        EXPECT_EQ(moduli(), 14);
    }
}

TEST_F(Int8, SkipsZerosAndLeavesNanToFloatingPoint) {
    const Dense a(500, 300, Scalar::float64,
                  [](Index i, Index l) { return i >= 480 && l < 100 ? near_one(i, l) : 0; });
    const Dense b(300, 200, Scalar::float64, near_one);
    const Dense blank(500, 200, a.type, [](Index, Index) { return NAN; });
    const auto overwritten = [&](const Dense& left) {
        return on_gpu(
            {left, b, blank}, Gemm::int8,
            [&](Blas& blas, const auto& blocks) {
                blas.gemm(1, Op::none, blocks[0], Op::none, blocks[1], 0, blocks[2]);
            },
            &flops);
    };
    EXPECT_LT(worst_entry(overwritten(a), product(a, b)), 4e-15);
    EXPECT_EQ(flops.skipped, product_flops(500, 200, 300) - product_flops(20, 200, 100));
    EXPECT_EQ(overwritten(Dense(500, 300)), Dense(500, 200));
    a.set(7, 250, NAN);
    EXPECT_TRUE(std::isnan(overwritten(a)(7, 0).real()));
}

TEST_F(Int8, InvertsEveryKindAsWellAsFloatingPoint) {
    constexpr Index n = 2500;
    for (const Kind kind : {Kind::covariance, Kind::economy, Kind::interpolation, Kind::scattering}) {
        const Dense a = generated(n, kind, kind == Kind::scattering ? Scalar::complex128 : Scalar::float64);
        const auto with = [&](Gemm gemm) {
            return expect_inverts(a, {.gpus = 1, .tile_width = 1280, .gemm = gemm});
        };
        const Report report = with(Gemm::int8);
        EXPECT_LT(report.residual, 4 * with(Gemm::native).residual);
        EXPECT_GT(report.int8_fraction, 0.99);
        EXPECT_LT(report.native_fraction, 0.4);
    }
}

TEST_F(Int8, KeepsTheEntriesOfAnInverseThatDecays) {
    constexpr Index n = 2500;
    const Dense chain(n, n, Scalar::float64, [](Index i, Index j) {
        return i == j ? 2.02 : std::abs(i - j) == 1 ? -1 : 0;
    });
    for (const Dense& a : {chain, generated(n, Kind::diffusion)}) {
        for (const Structure structure : {Structure::general, Structure::positive_definite}) {
            Dense expected = a;
            Dense found = a;
            invert(expected.view(), on_cpu());
            const Report report = invert(
                found.view(), {.gpus = 1, .tile_width = 640, .gemm = Gemm::int8, .structure = structure});
            EXPECT_LT(std::abs(expected(0, n - 1)), 1e-20);
            EXPECT_LT(worst_entry(found, expected), 1e-10);
            EXPECT_GT(report.skipped_fraction, 0.3);
        }
    }
}

} // namespace
} // namespace tileinv::testing
