#include "checks/scan.hpp"
#include "runtime/job.hpp"
#include "support/dense.hpp"

#include <gmock/gmock.h>

namespace tileinv::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class Expected>
std::string refusal(const Dense& a, const Options& options = {}, Layout layout = Layout::column_major) {
    return message_of<Expected>([&] { invert(a.as(a.type).view(layout), options); });
}

TEST(Verdict, NonFiniteEntriesAreNamedAndTheArrayIsLeftAlone) {
    const Dense a = uniform(50, 50);
    a.set(41, 17, NAN);
    EXPECT_THAT(refusal<InputError>(a), HasSubstr("NaN at row 41, column 17"));
    a.set(41, 17, -INFINITY);
    EXPECT_THAT(refusal<InputError>(a, {}, Layout::row_major), HasSubstr("Inf at row 17, column 41"));
    const Dense before = a.as(a.type);
    EXPECT_THROW(invert(a.view(), {.shift = {0.1}}), InputError);
    EXPECT_EQ(a, before);
}

TEST(Verdict, TheResidualEstimateIsTheResidual) {
    const Dense a = kernel(200, 1e-10);
    Dense x = a;
    const Report report = expect_inverts(a, {}, &x);
    const Dense product_of_both = product(x, a);
    double squares = 0;
    for (Index index = 0; index < Index{200} * 200; ++index) {
        squares += std::norm(product_of_both(index % 200, index / 200) - (index % 201 == 0 ? 1.0 : 0.0));
    }
    EXPECT_NEAR(std::log2(report.residual / std::sqrt(squares)), 0, 2);
    EXPECT_NEAR(report.condition / (one_norm(a) * one_norm(x)), 1, 1e-6);
    EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("at most about")));
}

TEST(Scan, ThreadsAgreeWhetherTheyShareRowsOrColumns) {
    for (const auto& [rows, columns] : {std::array<Index, 2>{700, 1500}, {40'000, 30}}) {
        const Dense a(rows, columns, Scalar::complex128, [](Index i, Index j) {
            return std::polar(std::exp2(40 * centred_uniform(i * 2000 + j)), static_cast<double>(i + j));
        });
        const MemoryMatrix matrix(a.block());
        std::array<Scan, 2> scans{Scan(matrix, Scan::Kind::general), Scan(matrix, Scan::Kind::general)};
        for (const int threads : {1, 5}) {
            scans.at(threads / 5).add(a.block(), 0, threads);
            scans.at(threads / 5).finish(Job::alone());
        }
        EXPECT_EQ(scans[0].column_scales, scans[1].column_scales);
        EXPECT_EQ(scans[0].row_scales, scans[1].row_scales);
        EXPECT_NEAR(scans[0].norm(), scans[1].norm(), 1e-10);
        for (Index i = 0; i < rows; ++i) {
            ASSERT_LT(squared_distance(scans[0].products(i), scans[1].products(i)), 1e-20);
        }
    }
}

TEST(Verdict, ExtremeScalesAreExact) {
    const Dense a = uniform(30, 30);
    Dense expected = a;
    expect_inverts(a, {}, &expected);
    for (const int exponent : {-1000, 1000}) {
        const Dense scaled(30, 30, a.type,
                           [&](Index i, Index j) { return std::ldexp(a(i, j).real(), exponent); });
        invert(scaled.view());
        EXPECT_EQ(expected, Dense(30, 30, a.type, [&](Index i, Index j) {
                      return std::ldexp(scaled(i, j).real(), exponent);
                  }));
    }
}

TEST(Verdict, NamesTheLikelyCause) {
    const Dense narrow = kernel(100, 1e-6).as(Scalar::float32);
    EXPECT_THAT(refusal<SingularError>(narrow, on_cpu(Scalar::float32)), HasSubstr("single precision"));
    const Dense tiny(2, 2, Scalar::float32, [](Index i, Index j) { return i == j ? 1e-42 : 0; });
    EXPECT_THAT(refusal<SingularError>(tiny), HasSubstr("too large for float32: ask for float64"));
    const Dense samples = uniform(40, 20);
    const Dense covariance = product(samples, samples.transposed());
    mirror(covariance.block(), Triangle::lower, {true});
    EXPECT_THAT(refusal<SingularError>(covariance), AllOf(HasSubstr("singular"), HasSubstr("fewer samples")));
}

TEST(Verdict, ForceMarksWhatItWrites) {
    const Report report = invert(hilbert(13, 0).view(), {.structure = Structure::general, .force = true});
    EXPECT_FALSE(report.passed);
    EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("force")));
}

TEST(Structure, AutoNeedsSymmetryToRoundingAndAnExplicitOneToTenDigits) {
    const Dense a = definite(80, Scalar::complex128);
    a.set(60, 3, a(60, 3) * (1 + 0x1p-51));
    a.set(7, 7, a(7, 7) + Complex(0, 1e-16));
    Dense x = a;
    EXPECT_EQ(expect_inverts(a, {}, &x).structure, Structure::positive_definite);
    EXPECT_TRUE(is_exactly_hermitian(x));
    a.set(60, 3, a(60, 3) + 5e-11);
    const Report printed = expect_inverts(a, {});
    EXPECT_EQ(printed.structure, Structure::general);
    EXPECT_THAT(printed.notices, ElementsAre(HasSubstr("symmetric only to about 12 digits")));
    const Options insisting{.structure = Structure::positive_definite};
    EXPECT_EQ(invert(a.as(a.type).view(), insisting).structure, Structure::positive_definite);
    a.set(60, 3, 0.4);
    EXPECT_THAT(refusal<InputError>(a, insisting), HasSubstr("not symmetric"));
    EXPECT_THAT(refusal<InputError>(uniform(30, 30), insisting), HasSubstr("not symmetric"));
    const Dense indefinite = definite(80);
    indefinite.set(57, 57, -1);
    EXPECT_THAT(refusal<SingularError>(indefinite, insisting), HasSubstr("pivot 57"));
}

TEST(Structure, ComplexSymmetricIsNotHermitian) {
    const Dense a = definite(40, Scalar::complex128);
    const Dense symmetric(40, 40, a.type,
                          [&](Index i, Index j) { return a(std::max(i, j), std::min(i, j)); });
    EXPECT_EQ(expect_inverts(symmetric, {}).structure, Structure::symmetric);
}

TEST(Structure, OneTriangleIsEnoughInEitherLayout) {
    const Dense a = definite(90, Scalar::complex128);
    for (const auto& [layout, named] :
         {std::pair{Layout::column_major, Triangle::upper}, {Layout::row_major, Triangle::lower}}) {
        const Dense x(90, 90, a.type, [&](Index i, Index j) { return i <= j ? a(i, j) : NAN; });
        invert(x.view(layout), {.triangle = named});
        EXPECT_LT(inverse_ratio(a, x), 30);
    }
    const Dense upper(90, 90, a.type, [&](Index i, Index j) { return i <= j ? a(i, j) : 0; });
    EXPECT_THAT(refusal<InputError>(upper, {.triangle = Triangle::lower}), HasSubstr("--triangle upper"));
    expect_inverts(identity(5), {.triangle = Triangle::lower});
}

TEST(Structure, NoticesSayWhatMayNotBeMeant) {
    const Dense a = definite(70);
    EXPECT_THAT(expect_inverts(a, {}).notices, ::testing::IsEmpty());
    EXPECT_THAT(expect_inverts(uniform(70, 70), {}).notices, ::testing::IsEmpty());
    const Dense lower(70, 70, a.type, [&](Index i, Index j) { return i >= j ? a(i, j) : 0; });
    EXPECT_THAT(expect_inverts(lower, {}).notices, ElementsAre(HasSubstr("--triangle lower")));
    EXPECT_THAT(invert(lower.view(Layout::row_major)).notices, ElementsAre(HasSubstr("--triangle upper")));
    a.set(69, 69, 1e-3);
    EXPECT_THAT(expect_inverts(a, {}).notices, ElementsAre(HasSubstr("not positive definite")));
    a.set(69, 69, -1); // no covariance has that
    EXPECT_THAT(expect_inverts(a, {}).notices, ::testing::IsEmpty());
}

TEST(Determinant, HasAPhase) {
    const Dense a(3, 3, Scalar::complex128, [](Index i, Index j) {
        return i == j ? std::polar(2.0, 0.25) : i < j ? 5 : 0;
    });
    const Report report = expect_inverts(a, {});
    EXPECT_NEAR(report.log_abs_determinant, std::log(8), 1e-14);
    EXPECT_NEAR(std::arg(report.determinant_sign), 0.75, 1e-14);
}

} // namespace
} // namespace tileinv::testing
