// A wrong answer is never vouched for, a good one never refused, and the caller's matrix never lost.
#include "support/places.hpp"

#include <gmock/gmock.h>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Trust = OnEachPlace;
INSTANTIATE_TEST_SUITE_P(On, Trust, OnEachPlace::places(), OnEachPlace::name_of);

double relative_error(const Dense& x, const Dense& exact) { return distance(x, exact) / one_norm(exact); }

Dense inverse_of(Dense a) {
    invert(a.view(), on_cpu());
    return a;
}

TEST_P(Trust, MixedUnitsGiveTheRightInverseAndSolutionInBothLayouts) {
    constexpr Index n = 90;
    const auto unit = [](Index i) { return std::exp2(std::round(130 * centred_uniform(i))); };
    const Dense chain = decaying(n);
    const Dense plain = inverse_of(chain);
    const Dense a(n, n, chain.type, [&](Index i, Index j) { return chain(i, j) * unit(j); });
    const Dense exact(n, n, chain.type, [&](Index i, Index j) { return plain(i, j) / unit(i); });
    for (const Layout layout : {Layout::column_major, Layout::row_major}) {
        for (const bool transposed : {false, true}) {
            const Dense x = transposed ? a.transposed() : a;
            const Report report = invert(x.view(layout), options(n, 16));
            EXPECT_LT(relative_error(x, transposed ? exact.transposed() : exact), 1e-10);
            EXPECT_THAT(report.warnings, IsEmpty());
        }
    }
    const Dense x(n, 1, a.type, [&](Index i, Index) { return unit(i); });
    const Dense ones(n, 1, a.type, [](Index, Index) { return 1; });
    EXPECT_THAT(solve(a.view(Layout::row_major), x.view(), x.view(), options(n, 16)).warnings, IsEmpty());
    EXPECT_LT(relative_error(x, product(plain.transposed(), ones)), 1e-10);
}

TEST_P(Trust, ACovarianceInMixedUnitsIsSolvedWithoutAWord) {
    const Dense a(3, 3, Scalar::float64, [](Index i, Index j) { return i != j ? 0 : i == 1 ? 8e40 : 4; });
    const Dense x(3, 1, a.type, [](Index i, Index) { return i == 1 ? 4e40 : 7; });
    const Report report = solve(a.view(), x.view(), x.view(), options(3, 2));
    EXPECT_THAT(report.warnings, IsEmpty());
    EXPECT_THAT(report.notices, IsEmpty());
    EXPECT_LT(distance(x, Dense(3, 1, a.type, [](Index i, Index) { return i == 1 ? 0.5 : 1.75; })), 1e-15);
}

TEST_P(Trust, PivotGrowthIsWorkedAround) {
    constexpr Index n = 200;
    const Dense growing(n, n, Scalar::float64, [](Index i, Index j) {
        return i == j ? 1 : j == n - 1 ? 0.6 + centred_uniform(i) / 5 : i > j ? -0.9 : 0;
    });
    EXPECT_LT(expect_inverts(growing, options(n, 32)).error, 1e-9);
}

TEST(Verdict, SolveRefusesWhatInvertRefuses) {
    constexpr Index n = 200;
    for (const double ridge : {0.0, 1e-14, 1e-13, 1e-12, 1e-11, 1e-9}) {
        const Dense data = uniform(n, n - 1);
        const Dense a = product(data, data.transposed());
        Options shifted = on_cpu();
        shifted.shift = {ridge};
        const Dense b = uniform(n, 1);
        const auto passes = [](const std::function<void()>& call) {
            return message_of<SingularError>(call) == "(nothing was thrown)";
        };
        const bool inverts = passes([&] { invert(a.as(a.type).view(), shifted); });
        EXPECT_TRUE(inverts || !passes([&] { solve(a.view(), b.view(), b.view(), shifted); })) << ridge;
        EXPECT_TRUE(ridge > 0 ? inverts || ridge < 1e-9 : !inverts);
    }
}

TEST_P(Trust, ARefusalLeavesTheArrayAsItWas) {
    const Dense singular = product(uniform(80, 79), uniform(79, 80));
    const Dense half(80, 80, singular.type, [&](Index i, Index j) {
        return i < j ? 7 : i == 60 && j == 5 ? NAN : singular(i, j);
    });
    // Without room for a copy, only an InputError can.
    for (const bool has_room : {true, false}) {
        Options chosen = has_room ? options(80, 16) : on_cpu(singular.type, 16);
        chosen.host_memory = has_room ? std::nullopt : std::optional(singular.block().bytes() * 3 / 2);
        chosen.shift = {0.0};
        const Dense array = singular.as(singular.type);
        const std::string message = message_of<SingularError>([&] { invert(array.view(), chosen); });
        EXPECT_EQ(array == singular, has_room);
        EXPECT_EQ(message.find("overwritten") == std::string::npos, has_room) << message;
        chosen.triangle = Triangle::lower;
        chosen.shift = {1.0};
        const Dense triangle = half.as(half.type);
        EXPECT_THAT(message_of<InputError>([&] { invert(triangle.view(), chosen); }),
                    HasSubstr("row 60, column 5"));
        EXPECT_EQ(triangle, half);
    }
}

TEST_P(Trust, OutOfPlaceTakesAnyLayoutsAndTypes) {
    const Dense a = uniform(70, 70).as(Scalar::float32);
    const Dense exact = inverse_of(a.as(Scalar::float64));
    for (const Scalar from : {Scalar::float32, Scalar::float64}) {
        for (const Layout layout : {Layout::column_major, Layout::row_major}) {
            const Dense matrix = a.as(from);
            const Dense x(70, 70);
            invert(matrix.view(), x.view(layout), options(70, 16));
            EXPECT_LT(relative_error(layout == Layout::row_major ? x.transposed() : x, exact), 1e-11);
            EXPECT_EQ(matrix, a.as(from));
        }
    }
    EXPECT_THAT(message_of<InputError>([&] { invert(a.view(), a.view()); }), HasSubstr("overlaps"));
}

TEST(Rescaling, AMatrixInOneUnitIsFactoredOnce) {
    constexpr Index n = 400;
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
        const Dense a = uniform(n, n, Scalar::float64, seed);
        Index received = 0;
        invert<double>(
            n,
            [&](Index first, Index count, double* block, Index stride) {
                copy(a.block().columns_in({first, first + count}),
                     {reinterpret_cast<std::byte*>(block), n, count, stride, a.type});
            },
            [&](Index /*column*/, const double* /*values*/) { ++received; }, on_cpu());
        ASSERT_EQ(received, n) << seed;
    }
}

TEST(Narrowing, IsJudgedOnlyByItsRange) {
    const Dense a = kernel(100, 1e-6);
    const Dense x(100, 100, Scalar::float32);
    const Report report = invert(a.view(), x.view());
    EXPECT_THAT(report.warnings, IsEmpty());
    EXPECT_LT(relative_error(x.as(a.type), inverse_of(a)), report.error);
    for (const auto& [last, words] : {std::pair{1e-45, "too large"}, {1e45, "too small"}}) {
        const Dense diagonal = identity(100);
        diagonal.set(99, 99, last);
        EXPECT_THAT(message_of<SingularError>([&] { invert(diagonal.view(), x.view()); }), HasSubstr(words));
    }
}

TEST(Narrowing, AMatrixThatIsSingularToItsOwnPrecisionIsWarnedOf) {
    const Dense data = uniform(30, 29);
    const Dense a = product(data, data.transposed()).as(Scalar::float32);
    const Dense b = uniform(30, 1);
    EXPECT_THAT(solve(a.view(), b.view(), b.view()).warnings, ::testing::Contains(HasSubstr("its own type")));
    EXPECT_THAT(invert_batch(a.as(a.type).view(), 1, 0).warnings,
                ::testing::Contains(HasSubstr("its own type")));
    EXPECT_THAT(invert(a.view()).warnings, ::testing::Contains(HasSubstr("its own type")));
    EXPECT_THAT(invert(uniform(300, 300, a.type).view()).warnings, IsEmpty());
}

TEST(FaultyDevice, NoWrongGemmPasses) {
    constexpr Index n = 96;
    const Options one_gpu{.gpus = 1, .cpu_share = 0, .tile_width = 32};
    const Dense b = uniform(n, n, Scalar::float64, 2);
    for (int faulty = 0; faulty < 4; ++faulty) {
        for (const Dense& a : {uniform(n, n), definite(n)}) {
            const Dense exact = inverse_of(a);
            const Dense x(n, n);
            const auto refused_or_right = [&](const std::function<Report()>& call, const Dense& expected) {
                const StandIns devices({make_faulty_stand_in(Index{1} << 30, faulty)});
                try {
                    const Report report = call();
                    EXPECT_LE(relative_error(x, expected),
                              report.warnings.empty() ? 1e-9 : 10 * report.error);
                    return false;
                } catch (const SingularError& error) {
                    EXPECT_THAT(error.what(), HasSubstr("failed its check"));
                    return true;
                }
            };
            EXPECT_TRUE(refused_or_right([&] { return multiply(a.view(), b.view(), x.view(), one_gpu); },
                                         product(a, b)));
            refused_or_right([&] { return invert(a.view(), x.view(), one_gpu); }, exact);
            refused_or_right([&] { return solve(a.view(), b.view(), x.view(), one_gpu); }, product(exact, b));
        }
    }
}

} // namespace
} // namespace tileinv::testing
