#include "support/places.hpp"

#include <gmock/gmock.h>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
using Solve = OnEachPlace;
using Multiply = OnEachPlace;
INSTANTIATE_TEST_SUITE_P(On, Solve, OnEachPlace::places(), OnEachPlace::name_of);
INSTANTIATE_TEST_SUITE_P(On, Multiply, OnEachPlace::places(), OnEachPlace::name_of);

Report expect_solves(const Dense& a, const Dense& b, const Options& options) {
    const Dense x(b.rows, b.columns, b.type);
    Report report = solve(a.view(), b.view(), x.view(), options);
    EXPECT_LT(solution_ratio(a, b, x), 30) << a.rows << " x " << b.columns << ", " << name(a.type);
    return report;
}

/// One core cannot stage copies as fast as pinned memory moves, so the plan holds no staging buffers.
Options pinning(Options options) {
    options.cpus = 1;
    return options;
}

TEST_P(Solve, AllTypesAndShapes) {
    for (const Scalar type : all_types) {
        for (const auto& [n, columns] : {std::pair{1, 1}, {5, 40}, {97, 1}, {130, 37}}) {
            const Dense b = uniform(n, columns, type, 2);
            expect_solves(uniform(n, n, type), b, options(n, 16, type));
            EXPECT_EQ(expect_solves(definite(n, type), b, options(n, 16, type)).structure,
                      Structure::positive_definite);
        }
    }
}

TEST_P(Solve, IsBackwardStableWhenIllConditioned) {
    for (const Structure structure : {Structure::general, Structure::automatic}) {
        Options each = options(300, 32);
        each.structure = structure;
        for (const Dense& a : {kernel(300, 1e-9), hilbert(300, 1e-11)}) {
            expect_solves(a, product(a, uniform(300, 3)), each);
        }
    }
}

TEST_P(Solve, RefusesASingularMatrixEvenIfBIsInItsRange) {
    const Dense a = product(uniform(60, 59), uniform(59, 60));
    const Dense b = product(a, uniform(60, 2));
    const Dense x = b; // NOLINT(performance-unnecessary-copy-initialization): it is written through its view
    EXPECT_THAT(message_of<SingularError>([&] { solve(a.view(), x.view(), x.view(), options(60, 16)); }),
                HasSubstr("singular"));
    EXPECT_EQ(x, b);
}

TEST_P(Solve, SpillsAndFallsBackFromCholesky) {
    Options spilling = options(400, 10);
    spilling.host_memory = 600'000;
    const Dense a = definite(400);
    EXPECT_GT(expect_solves(a, uniform(400, 90), spilling).scratch_bytes_read, 0);
    a.set(399, 399, 1e-3);
    for (const Options& each : {spilling, options(400, 10)}) {
        EXPECT_EQ(expect_solves(a, uniform(400, 90), each).structure, Structure::symmetric);
    }
    EXPECT_THAT(files(), ::testing::IsEmpty());
}

TEST_P(Solve, TakesAnyLayouts) {
    const Dense a = uniform(70, 70, Scalar::complex128);
    const Dense b = uniform(70, 9, Scalar::complex128, 2);
    const Dense x = b.transposed();
    solve(a.transposed().view(Layout::row_major), x.view(Layout::row_major), x.view(Layout::row_major),
          options(70, 16, a.type));
    EXPECT_LT(solution_ratio(a, b, x.transposed()), 30);
}

TEST_P(Multiply, AllTypesShapesAndLayouts) {
    for (const Scalar type : all_types) {
        for (const auto& [m, k, n] : {std::array{1, 1, 1}, {50, 3, 70}, {33, 101, 1}, {120, 130, 140}}) {
            const Dense a = uniform(m, k, type);
            const Dense b = uniform(k, n, type, 2);
            const Dense expected = product(a, b);
            const double tolerance = 30 * unit_roundoff(type) * one_norm(a) * one_norm(b);
            const Dense c(m, n, type);
            multiply(a.view(), b.transposed().view(Layout::row_major), c.view(),
                     options(m + k + n, 16, type));
            EXPECT_LT(distance(c, expected), tolerance);
            const Dense by_rows(n, m, type);
            multiply(a.transposed().view(Layout::row_major), b.view(), by_rows.view(Layout::row_major),
                     options(m + k + n, 16, type));
            EXPECT_LT(distance(by_rows.transposed(), expected), tolerance);
            const Dense in_place(m, n, type, [](Index, Index) { return NAN; });
            multiply(a.view(), b.view(), in_place.view(), options(m + k + n, 16, type));
            EXPECT_LT(distance(in_place, expected), tolerance);
        }
    }
}

TEST_P(Multiply, GoesBeyondHostMemoryWithoutScratch) {
    Options small = options(600, 8);
    small.host_memory = 600'000;
    const Dense a = uniform(300, 300);
    const Dense c(300, 300);
    for (const Layout layout : {Layout::column_major, Layout::row_major}) {
        const Report report = multiply(a.view(), a.view(layout), c.view(), small);
        EXPECT_LT(distance(c, product(a, layout == Layout::row_major ? a.transposed() : a)), 1e-11);
        EXPECT_EQ(report.scratch_bytes_written, 0);
    }
}

TEST_P(Multiply, SweepsTallOperandsInBandsWithoutCopyingThem) {
    const Dense a = uniform(1003, 70);
    const Dense b = uniform(70, 333, a.type, 2);
    const Dense c(1003, 333);
    const Report report = multiply(a.view(), b.view(), c.view(), pinning(options(1003, 16)));
    EXPECT_LT(distance(c, product(a, b)), 1e-11);
    EXPECT_LT(report.peak_host_bytes, a.block().bytes());
    EXPECT_LE(report.bytes_from_gpu, c.block().bytes());
}

TEST_P(Multiply, TakesBlocksOfOneArrayWithOneCore) {
    constexpr Index n = 2400;
    const Dense all = uniform(n, n);
    const auto block = [&](Index row, Index column, Index rows, Index columns) {
        return MatrixView(all.block().column<double>(column) + row, rows, columns, n, Layout::column_major);
    };
    const Dense expected =
        product(Dense(100, 900, all.type, [&](Index i, Index j) { return all(i, j); }),
                Dense(900, 1500, all.type, [&](Index i, Index j) { return all(i, j + 500); }));
    take_pinned_ranges();
    multiply(block(0, 0, 100, 900), block(0, 500, 900, 1500), block(1000, 900, 100, 1500),
             pinning(options(2000, 256)));
    // A copy cannot cross the edge of a pinned range, so blocks that interleave must share one.
    if (GetParam() == Place::stand_in) {
        EXPECT_EQ(take_pinned_ranges(), 1);
    }
    EXPECT_LT(distance(Dense(100, 1500, all.type, [&](Index i, Index j) { return all(i + 1000, j + 900); }),
                       expected),
              1e-11);
}

TEST(Operands, MustConform) {
    const Dense a = uniform(4, 4);
    const Dense b = uniform(5, 2);
    EXPECT_THAT(message_of<InputError>([&] { solve(a.view(), b.view(), b.view()); }),
                HasSubstr("must be 4 x 2"));
    EXPECT_THAT(message_of<InputError>([&] { multiply(a.view(), a.view(), a.view()); }),
                HasSubstr("overlaps"));
    const Dense c(4, 4);
    a.set(2, 1, NAN);
    EXPECT_THAT(message_of<InputError>([&] { multiply(a.view(), a.view(), c.view()); }),
                HasSubstr("row 2, column 1"));
}

} // namespace
} // namespace tileinv::testing
