#include "support/places.hpp"
#include "tiles/generated.hpp"
#include "tiles/permutation.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
using Invert = OnEachPlace;
INSTANTIATE_TEST_SUITE_P(On, Invert, OnEachPlace::places(), OnEachPlace::name_of);

Options general(Options options) {
    options.structure = Structure::general;
    return options;
}

TEST_P(Invert, AllTypesAtRaggedSizes) {
    constexpr Index width = 16;
    for (const Scalar type : all_types) {
        for (const Index n : {Index{1}, Index{2}, width - 1, width, width + 1, Index{97}, Index{211}}) {
            const Report report = expect_inverts(uniform(n, n, type), options(n, width, type));
            EXPECT_EQ(report.gpus, options(n, width).gpus);
        }
    }
}

TEST(ColumnSorter, PlacesColumnsWithoutTouchingThoseThatAreNotReady) {
    constexpr Index n = 60;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
        std::vector<Index> pivots(n);
        for (Index row = 0; row < n; ++row) {
            pivots[row] = row + static_cast<Index>(mix(seed * n + row) % (n - row));
        }
        const std::vector<Index> places = permutation_of(pivots);
        const Dense columns(2, n, Scalar::float64, [](Index, Index j) { return static_cast<double>(j); });
        ColumnSorter sorter;
        for (Index turn = 0; turn < 10; ++turn) {
            const Span ready = Span{0, 6}.shifted((turn * 3 + static_cast<Index>(seed)) % 10 * 6);
            for (Index j = ready.begin; j < ready.end; ++j) {
                ASSERT_EQ(columns(1, j), static_cast<double>(j));
            }
            sorter.add(ready, columns.block(), places, 2);
        }
        for (Index j = 0; j < n; ++j) {
            ASSERT_EQ(columns(1, places[j]), static_cast<double>(j));
        }
    }
}

TEST_P(Invert, WithRoomForEveryTile) {
    Options roomy = options(700, 96);
    roomy.gpu_memory.reset();
    roomy.cpus = 16; // enough to stage the copies, which puts columns in their places as they come back
    for (const Dense& a : {uniform(700, 700), zero_leading_block(700), definite(700)}) {
        EXPECT_LT(expect_inverts(a, roomy).residual, 1e-9);
    }
}

TEST_P(Invert, WhatAPreviewCannotSeeIsStillFound) {
    constexpr Index n = 500;
    Options roomy = options(n, 64);
    roomy.gpu_memory.reset();
    roomy.cpus = 16;
    const Runtime started(roomy); // so that a GPU starts ahead of the scan
    const auto with = [](const Dense& a, Index i, Index j, double value) {
        a.set(i, j, value);
        return a;
    };
    EXPECT_EQ(expect_inverts(with(definite(n), 3, n - 1, 0.25), roomy).structure, Structure::general);
    EXPECT_EQ(expect_inverts(with(with(definite(n), 3, n - 1, 0.25), 1, 1, 1e-9), roomy).structure,
              Structure::general);
    EXPECT_LT(expect_inverts(with(uniform(n, n), 3, n - 1, 1e30), roomy).residual, 1e-9);
    for (const Dense& a : {with(uniform(n, n), 3, n - 1, INFINITY), with(definite(n), n - 1, 3, NAN)}) {
        const Dense array = a;
        EXPECT_THAT(message_of<InputError>([&] { invert(array.view(), roomy); }), HasSubstr("499"));
        EXPECT_EQ(array, a);
    }
}

TEST_P(Invert, IntoAFileInRam) {
    const std::string x = "/dev/shm/tileinv-test-" + std::to_string(getpid()) + ".h5";
    generate_file("a.h5", 300, Kind::interpolation, 1);
    for (const bool compress : {false, true}) {
        Options chosen = options(300, 48);
        chosen.compress = compress;
        invert_file("a.h5", x, chosen);
        EXPECT_LT(verify_file("a.h5", x).error, 1e-9);
        std::filesystem::remove(x);
    }
}

TEST_P(Invert, EveryKind) {
    for (const Kind kind :
         {Kind::covariance, Kind::economy, Kind::interpolation, Kind::scattering, Kind::diffusion}) {
        for (const Scalar type : {Scalar::float64, Scalar::complex128}) {
            for (const Index n : {1, 2, 230}) {
                const Report report = expect_inverts(generated(n, kind, type), options(n, 48, type));
                EXPECT_TRUE(n <= 2 || report.structure == structure_of(kind));
            }
        }
    }
}

TEST_P(Invert, TilesOfOneColumn) { expect_inverts(uniform(29, 29), options(29, 1)); }

TEST_P(Invert, HardMatrices) {
    constexpr Index n = 400;
    for (const Dense& a :
         {kernel(n, 1e-9), hilbert(n, 1e-11), badly_scaled(n, 60), zero_leading_block(n), decaying(n)}) {
        expect_inverts(a, general(options(n, 48)));
    }
}

TEST_P(Invert, TilesWiderThanALeaf) {
    expect_inverts(kernel(2300, 1e-8), general(options(2300, 1100)));
    expect_inverts(definite(2200), options(2200, 2100));
}

TEST_P(Invert, ClosedForms) {
    constexpr Index n = 131;
    Dense x = identity(n);
    // The inverse of min(i, j) is the second difference.
    const Dense minimum(n, n, Scalar::float64,
                        [](Index i, Index j) { return static_cast<double>(std::min(i, j) + 1); });
    const Dense difference(n, n, Scalar::float64, [](Index i, Index j) {
        return i == j ? (i == n - 1 ? 1 : 2) : std::abs(i - j) == 1 ? -1 : 0;
    });
    for (const Options& each : {options(n, 20), general(options(n, 20))}) {
        const Report report = expect_inverts(minimum, each, &x);
        EXPECT_LT(distance(x, difference), 1e-10);
        EXPECT_NEAR(report.log_abs_determinant, 0, 1e-10);
    }
    const auto anti_diagonal = [](Index i, Index j) {
        return i + j == n - 1 ? static_cast<double>(j + 1) : 0;
    };
    const Report report = expect_inverts(Dense(n, n, Scalar::float64, anti_diagonal), options(n, 20), &x);
    EXPECT_LT(
        distance(x, Dense(n, n, Scalar::float64,
                          [&](Index i, Index j) { return i + j == n - 1 ? 1 / anti_diagonal(j, i) : 0; })),
        1e-15);
    EXPECT_NEAR(report.log_abs_determinant, std::lgamma(n + 1), 1e-9);
    EXPECT_EQ(report.determinant_sign, -1.0); // 65 swaps
}

TEST_P(Invert, PositiveDefiniteResultsAreExactlyHermitian) {
    for (const Scalar type : all_types) {
        for (const Index n : {1, 17, 150}) {
            Dense x = identity(n);
            const Report report = expect_inverts(definite(n, type), options(n, 16, type), &x);
            EXPECT_EQ(report.structure, Structure::positive_definite);
            EXPECT_TRUE(is_exactly_hermitian(x));
            EXPECT_NEAR(report.log_abs_determinant,
                        expect_inverts(definite(n, type), general(on_cpu(type))).log_abs_determinant, 1e-3);
        }
    }
    for (const Dense& a : {kernel(300, 1e-9), hilbert(300, 1e-11)}) {
        EXPECT_EQ(expect_inverts(a, options(300, 32)).structure, Structure::positive_definite);
    }
}

TEST_P(Invert, IndefiniteAtTheLastPivotFallsBackInPlace) {
    for (const Scalar type : {Scalar::float64, Scalar::complex128}) {
        const Dense a = definite(150, type);
        a.set(149, 149, 1e-3);
        Options shifted = options(150, 16, type);
        shifted.shift = {0.125};
        const Dense unshifted(150, 150, type,
                              [&](Index i, Index j) { return a(i, j) - (i == j ? 0.125 : 0); });
        const Report report = invert(unshifted.view(), shifted);
        EXPECT_EQ(report.structure, Structure::symmetric);
        EXPECT_LT(inverse_ratio(a, unshifted), 30);
        EXPECT_NEAR(report.determinant_sign.real(), -1, 1e-9);
    }
}

TEST_P(Invert, SingularMatricesAreRefused) {
    const Dense repeated = uniform(100, 100);
    copy(repeated.block().columns_in({3, 4}), repeated.block().columns_in({77, 78}));
    const Dense counting(6, 6, Scalar::float64,
                         [](Index i, Index j) { return static_cast<double>(6 * i + j + 1); });
    for (const Dense& a :
         {repeated, counting, hilbert(14, 0), product(uniform(90, 89), uniform(89, 90)), Dense(5, 5)}) {
        EXPECT_THAT(message_of<SingularError>([&] { invert(a.view(), options(a.rows, 16)); }),
                    HasSubstr("singular to working precision"));
    }
}

TEST_P(Invert, SpillsWithinItsTrafficBounds) {
    constexpr Index n = 600;
    constexpr Index matrix_bytes = n * n * 8;
    for (const Dense& a : {uniform(n, n), definite(n)}) {
        Options spilling = options(n, 12);
        spilling.host_memory = matrix_bytes / 2;
        const Dense x(n, n);
        const Report report = invert<double>(
            n,
            [&](Index first, Index count, double* block, Index stride) {
                copy(a.block().columns_in({first, first + count}),
                     {reinterpret_cast<std::byte*>(block), n, count, stride, a.type});
            },
            [&](Index column, const double* values) {
                std::copy_n(values, n, x.block().column<double>(column));
            },
            spilling);
        EXPECT_LT(inverse_ratio(a, x), 30);
        EXPECT_THAT(report.notices, ::testing::IsEmpty());
        EXPECT_LE(report.peak_host_bytes, matrix_bytes / 2);
        EXPECT_THAT(files(), ::testing::IsEmpty());
        if (report.structure == Structure::general) {
            EXPECT_EQ(report.scratch_bytes_written, matrix_bytes);
            EXPECT_LE(report.scratch_bytes_read, 3 * matrix_bytes);
        } else {
            EXPECT_TRUE(is_exactly_hermitian(x));
        }
    }
}

} // namespace
} // namespace tileinv::testing
