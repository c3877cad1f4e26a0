#include "support/places.hpp"

#include <tileinv/tileinv.h>

#include <gmock/gmock.h>

#include <fstream>
#include <future>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kept = InFolder;

TEST_F(Kept, FactorsServeSeveralThreads) {
    const Dense a = uniform(200, 200);
    const Factorization factors = factor(a.view());
    std::vector<std::future<double>> worst;
    worst.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
        worst.push_back(std::async(std::launch::async, [&, thread] {
            double ratio = 0;
            for (int round = 0; round < 20; ++round) {
                const Dense b = uniform(200, 1 + round % 3, a.type, 100 * thread + round);
                const Dense x(b.rows, b.columns);
                factors.solve(b.view(), x.view(), round % 5 == 0 ? on_cpu(a.type, 32) : Options{});
                ratio = std::max(ratio, solution_ratio(a, b, x));
            }
            return ratio;
        }));
    }
    for (std::future<double>& ratio : worst) {
        EXPECT_LT(ratio.get(), 30);
    }
}

TEST_F(Kept, SolvesAreBackwardStableWhenIllConditioned) {
    for (const Structure structure : {Structure::general, Structure::automatic}) {
        Options options = on_cpu(Scalar::float64, 32);
        options.structure = structure;
        const Dense a = kernel(300, 1e-9);
        const Dense b = product(a, uniform(300, 3));
        const Dense x(300, 3);
        factor(a.view(), options).solve(b.view(), x.view());
        EXPECT_LT(solution_ratio(a, b, x), 30);
    }
}

TEST_F(Kept, RealFactorsTakeComplexRightSides) {
    const Dense a = uniform(50, 50);
    const Dense b = uniform(50, 2, Scalar::complex128);
    const Dense x(50, 2, b.type);
    factor(a.view()).solve(b.view(), x.view());
    EXPECT_LT(solution_ratio(a.as(b.type), b, x), 30);
    EXPECT_THAT(message_of<InputError>([&] { factor(a.view()).solve(b.view(), Dense(50, 2).view()); }),
                HasSubstr("complex"));
}

// They cannot try other scales, and a residual spread over all rows would swamp these answers.
TEST_F(Kept, MixedUnitsAreNeitherRefusedNorWarnedOf) {
    const std::array<double, 3> units{1e-20, 1, -1e20};
    const Dense a(3, 3, Scalar::float64, [&](Index i, Index j) {
        return i == j ? 3 * units.at(j) : i == 0 && j == 1 ? 1e-25 : 0;
    });
    const Factorization factors = factor(a.view());
    const Dense x(3, 3);
    EXPECT_THAT(factors.solve(identity(3).view(), x.view()).warnings, IsEmpty());
    EXPECT_DOUBLE_EQ(x(2, 2).real(), -1e-20 / 3);
    EXPECT_THAT(factors.invert(x.view(Layout::row_major)).warnings, IsEmpty());
    EXPECT_DOUBLE_EQ(x(1, 0).real(), -1e-5 / 9);
}

TEST_F(Kept, RowsInMixedUnitsAreEachChecked) {
    const Dense plain = uniform(60, 60);
    const Dense a(60, 60, plain.type, [&](Index i, Index j) { return plain(i, j) * (i == 59 ? 1e-12 : 1); });
    const Factorization factors = factor(a.view());
    const Dense b = product(a, uniform(60, 1));
    const Dense x(60, 1);
    EXPECT_LT(factors.solve(b.view(), x.view()).error, 1e-10);

    Options options = on_cpu(a.type, 16);
    options.gpus = 1;
    const StandIns faulty({make_faulty_stand_in(Index{1} << 30, 0)});
    options.force = true;
    EXPECT_GT(factors.solve(b.view(), x.view(), options).error, 1e-3);
}

// A boundary condition by penalty leaves the scaled matrix symmetric to rounding, and its upper entry is all
// the answer.
TEST_F(Kept, AnAsymmetryThatMixedUnitsMagnifyIsNotDropped) {
    for (const auto& [type, penalty] : {std::pair{Scalar::float64, 1e30}, {Scalar::float32, 1e16}}) {
        const Dense a(2, 2, type, [penalty = penalty](Index i, Index j) {
            return i == 0 ? 1 : j == 1 ? penalty : 0;
        });
        const Dense b(2, 1, type, [penalty = penalty](Index i, Index) { return i == 1 ? penalty : 0; });
        const Dense x(2, 1, type);
        factor(a.view(), on_cpu(type)).solve(b.view(), x.view());
        EXPECT_NEAR(x(0, 0).real(), -1, 1e-6);
        solve(a.view(), b.view(), x.view(), on_cpu(type));
        EXPECT_NEAR(x(0, 0).real(), -1, 1e-6);
    }
    const Dense symmetric(2, 2, Scalar::float64, [](Index i, Index j) { return i + j == 2 ? 1e30 : 1; });
    EXPECT_EQ(factor(symmetric.view()).report().structure, Structure::positive_definite);
}

TEST_F(Kept, SmallEntriesOfBAreNotLostToUnderflow) {
    for (const auto& [type, unit] : {std::pair{Scalar::float64, 1e170}, {Scalar::float32, -1e25}}) {
        const Dense a(2, 2, type, [unit = unit](Index i, Index j) {
            return i != j ? 0 : i == 0 ? unit : 1 / unit;
        });
        const Dense b(2, 1, type, [&](Index i, Index) { return a(i, i) * static_cast<double>(i + 1); });
        const Dense x(2, 1, type);
        const std::array<std::function<Report()>, 2> jobs{
            [&, type = type] { return solve(a.view(), b.view(), x.view(), on_cpu(type)); },
            [&, type = type] { return factor(a.view(), on_cpu(type)).solve(b.view(), x.view()); }};
        for (const auto& job : jobs) {
            try {
                job();
                EXPECT_NEAR(x(1, 0).real(), 2, 1e-6);
            } catch (const SingularError& error) {
                EXPECT_THAT(error.what(), HasSubstr("failed its check"));
            }
        }
    }
}

TEST_F(Kept, ProbesThatUnderflowDoNotHideASingularMatrix) {
    const std::array<float, 9> a{6, 6, 4, 7, 0, 0, 4, 0, 0};
    for (const Layout layout : {Layout::row_major, Layout::column_major}) {
        EXPECT_THROW(logdet({a.data(), 3, 3, layout}, on_cpu(Scalar::float32)), SingularError);
    }
}

TEST_F(Kept, OtherAdjustmentsAreRefused) {
    Options options;
    options.shift = {1};
    const Factorization factors = factor(uniform(4, 4).view(), options);
    const Dense b = uniform(4, 1);
    EXPECT_NO_THROW(factors.solve(b.view(), b.view(), options));
    options.shift = {2};
    EXPECT_THAT(message_of<InputError>([&] { factors.solve(b.view(), b.view(), options); }),
                HasSubstr("factored with shift 1"));
}

TEST_F(Kept, NoFlippedByteChangesAnAnswer) {
    const Dense a = uniform(6, 6);
    const Dense b = uniform(6, 1, a.type, 2);
    const Dense expected(6, 1);
    const Factorization factors = factor(a.view());
    factors.solve(b.view(), expected.view());
    factors.save("f.h5");
    std::ifstream whole("f.h5", std::ios::binary);
    const std::string bytes{std::istreambuf_iterator<char>(whole), {}};

    int refused = 0;
    for (std::size_t place = 0; place < bytes.size(); place += 13) {
        std::string damaged = bytes;
        damaged[place] = static_cast<char>(damaged[place] ^ 0x10);
        const std::string file = std::to_string(place) + ".h5";
        std::ofstream(file, std::ios::binary) << damaged;
        try {
            const Dense x(6, 1);
            load_factorization(file).solve(b.view(), x.view());
            EXPECT_EQ(x, expected) << place;
        } catch (const Error& error) {
            EXPECT_NE(error.status(), Status::internal) << error.what();
            ++refused;
        }
        std::filesystem::remove(file);
    }
    EXPECT_GT(refused, 150);
}

TEST_F(Kept, FactorsFromC) {
    const std::array<double, 9> a{4, 99, 1, 99, 99, 99, 2, 99, 3}; // its subset is [4 1; 2 3]
    const std::array<std::int64_t, 2> subset{0, 2};
    tileinv_options options{};
    options.subset = subset.data();
    options.subset_count = 2;
    options.scale = 2;
    tileinv_factors* factors = nullptr;
    tileinv_report report{};
    ASSERT_EQ(tileinv_factor(TILEINV_FLOAT64, TILEINV_ROW_MAJOR, 3, a.data(), 3, &factors, &options, &report),
              TILEINV_OK);
    EXPECT_NEAR(std::exp(report.log_abs_determinant), 40, 1e-12);
    ASSERT_EQ(tileinv_factors_save(factors, "f.h5", nullptr), TILEINV_OK);
    tileinv_factors_free(factors);

    ASSERT_EQ(tileinv_factors_load("f.h5", &factors, nullptr, nullptr), TILEINV_OK);
    EXPECT_EQ(tileinv_factors_size(factors), 2);
    std::array<double, 2> x{12, 16};
    EXPECT_EQ(
        tileinv_factors_solve(factors, TILEINV_FLOAT64, TILEINV_ROW_MAJOR, 1, x.data(), 1, nullptr, nullptr),
        TILEINV_OK);
    EXPECT_THAT(x, ::testing::Pointwise(::testing::DoubleEq(), {1, 2}));
    options = {};
    options.diagonal = 1;
    EXPECT_EQ(
        tileinv_factors_invert(factors, TILEINV_FLOAT64, TILEINV_ROW_MAJOR, x.data(), 0, &options, nullptr),
        TILEINV_OK);
    EXPECT_THAT(x, ::testing::Pointwise(::testing::DoubleEq(), {0.15, 0.2}));
    tileinv_factors_free(factors);

    EXPECT_EQ(tileinv_factors_load("absent.h5", &factors, nullptr, nullptr), TILEINV_BAD_INPUT);
    EXPECT_EQ(
        tileinv_factors_solve(factors, TILEINV_FLOAT64, TILEINV_ROW_MAJOR, 1, x.data(), 1, nullptr, nullptr),
        TILEINV_BAD_INPUT);
}

} // namespace
} // namespace tileinv::testing
