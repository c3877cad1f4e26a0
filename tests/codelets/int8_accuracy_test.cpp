// The INT8 gemm's choices, which need no GPU.
#include "checks/scan.hpp"
#include "codelets/int8/accuracy.hpp"
#include "codelets/int8/plan.hpp"
#include "support/dense.hpp"

#include <gmock/gmock.h>

#include <numeric>

namespace tileinv::testing {
namespace {

using Sums = std::vector<double>;

TEST(Moduli, AreCoprimeAndRebuildAComplexProductFromTwoRealOnes) {
    const Moduli& moduli = Moduli::first(most_moduli(Scalar::complex128), Scalar::complex128);
    const std::complex<Index> a{123'456'789, -987'654'321};
    const std::complex<Index> b{-55'555'555, 2'000'000'011};
    std::array<__uint128_t, 2> fractions{};
    const Moduli& few = Moduli::first(9, Scalar::complex128);
    for (const Modulus& modulus : std::span(few.each).first(few.count)) {
        const Index p = modulus.value;
        const Index root = modulus.weights[1].low % 256;
        const auto real_product = [&](Index s) {
            return (a.real() + s * a.imag()) % p * ((b.real() + s * b.imag()) % p);
        };
        for (const int part : {0, 1}) {
            const Modulus::Fraction fraction = modulus.fractions.at(part);
            fractions.at(part) += (real_product(root) + (1 - 2 * part) * real_product(-root)) *
                                  (__uint128_t{fraction.high} << 64 | __uint128_t(fraction.low) << 36);
        }
    }
    const auto rebuilt = [&](int part) {
        return static_cast<double>(static_cast<__int128_t>(fractions.at(part))) * 0x1p-128 * few.product;
    };
    EXPECT_NEAR(rebuilt(0) / static_cast<double>(a.real() * b.real() - a.imag() * b.imag()), 1, 1e-15);
    EXPECT_NEAR(rebuilt(1) / static_cast<double>(a.real() * b.imag() + a.imag() * b.real()), 1, 1e-15);
    for (int i = 0; i < moduli.count; ++i) {
        for (int j = 0; j < i; ++j) {
            EXPECT_EQ(std::gcd(moduli.each.at(i).value, moduli.each.at(j).value), 1);
        }
    }
}

TEST(Int8Accuracy, EvenEntriesTakeTheUsualModuli) {
    const Sums squares(8, 100.0 / 12);
    const Sums magnitudes(8, 25);
    for (const Scalar type : all_types) {
        EXPECT_EQ(moduli_for(normwise_demand({squares, squares}, {8, 8, 100}, {false}), type),
                  usual_moduli(type));
        EXPECT_EQ(moduli_for(entrywise_demand_bound({squares, squares}, {magnitudes, magnitudes}, 100), type),
                  usual_moduli(type));
        EXPECT_EQ(moduli_for(1e9, type), 0);
        EXPECT_EQ(moduli_for(NAN, type), 0);
    }
    EXPECT_EQ(entrywise_demand_bound({Sums{1}, Sums{1}}, {Sums{1}, Sums{1}}, 100), INFINITY);
}

TEST(Int8Accuracy, OnlyAnUpdateThatIsSmallEverywhereTakesFewer) {
    const Tolerance tolerance{.entrywise = false, .leading_entry = 0.5, .order = 4000};
    const auto moduli = [&](const Sums& squares) {
        return moduli_for(normwise_demand({squares, squares}, {1000, 1000, 1000}, tolerance),
                          Scalar::float64);
    };
    Sums squares(1000, 1e-30);
    EXPECT_EQ(moduli(squares), 12);
    squares[7] = 1;
    EXPECT_EQ(moduli(squares), 14);
    EXPECT_EQ(moduli(Sums(1000, 0.01)), 14);
}

TEST(Int8Accuracy, BalancesOnlyWhereThatGains) {
    EXPECT_THAT(balancing_weights(Sums{1, 2, 3}, Sums{1e-90, 2e-90, 3e-90}), ::testing::IsEmpty());
    EXPECT_THAT(balancing_weights(Sums{0x1p40, 1, 5}, Sums{1, 0x1p40, 0}),
                ::testing::ElementsAre(0x1p-10, 0x1p10, 0, 0x1p10, 0x1p-10, 0));
}

TEST(Int8Accuracy, FindsWhereAProductIsNotZero) {
    Sums rows(100);
    rows[40] = rows[50] = 1;
    const auto support = support_of({rows, Sums{1, 0}, Sums{1, 1, 1}, Sums{1, 1, 0}}).value_or(Support{});
    EXPECT_EQ(support.rows, (Span{32, 51}));
    EXPECT_EQ(support.columns, (Span{0, 1}));
    EXPECT_EQ(support.depth, (Span{0, 2}));
    EXPECT_FALSE(support_of({rows, rows, Sums{NAN}, Sums{1}}));
}

TEST(Int8Accuracy, WeakCardsKeepOnlyNarrowTrianglesInFloatingPoint) {
    StreamSetup setup{.height = 48'000,
                      .width = 8192,
                      .gemm = Gemm::automatic,
                      .int8_bytes = Index{1} << 30,
                      .rates = {52e12, 1500e12, 2.7e12, true}};
    EXPECT_EQ(floating_triangle_width(setup), leaf_width);
    setup.rates = {1.2e12, 500e12, 0.8e12};
    EXPECT_EQ(floating_triangle_width(setup), 256);
}

TEST(Int8Accuracy, OnlyInversesThatMayDecayAreHeldToEachEntry) {
    constexpr Index n = 1500;
    const auto entrywise = [](const Dense& a) {
        const MemoryMatrix matrix(a.block());
        Scan scan(matrix, Scan::Kind::general);
        scan.add(a.block(), 0, 2);
        Ranks alone;
        scan.finish(alone);
        return scan.scaling().tolerance.entrywise;
    };
    for (const Kind kind :
         {Kind::uniform, Kind::covariance, Kind::economy, Kind::interpolation, Kind::scattering}) {
        EXPECT_FALSE(entrywise(generated(n, kind)));
    }
    EXPECT_FALSE(entrywise(kernel(n, 1e-6)));
    const auto banded = [](Index width, double diagonal) {
        return Dense(n, n, Scalar::float64, [=](Index i, Index j) {
            return i == j ? diagonal : std::abs(i - j) <= width ? centred_uniform(i * n + j) : 0;
        });
    };
    const Dense exponential(n, n, Scalar::float64,
                            [](Index i, Index j) { return std::pow(0.7, std::abs(i - j)); });
    const Dense space_time(n, n, Scalar::float64, [](Index i, Index j) {
        return i == j ? 1 : std::abs(i % 15 - j % 15) <= 1 ? 0.01 : 0;
    });
    const Dense weakly_coupled(n, n, Scalar::float64, [](Index i, Index j) {
        return centred_uniform(i * n + j) * ((i < n / 2) == (j < n / 2) ? 1 : 1e-20);
    });
    const Dense with_a_lead(n, n, Scalar::float64, [](Index i, Index j) {
        return std::max(i, j) < n - 200 || std::abs(i - j) <= 1 ? centred_uniform(i * n + j) : 0;
    });
    for (const Dense& a :
         {space_time, weakly_coupled, with_a_lead, decaying(n), generated(n, Kind::diffusion), banded(1, 0.1),
          banded(n / 6, 1e4), exponential, badly_scaled(n, 6)}) {
        EXPECT_TRUE(entrywise(a));
    }
}

} // namespace
} // namespace tileinv::testing
