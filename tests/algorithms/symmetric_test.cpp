#include "support/places.hpp"
#include "tiles/buffer.hpp"

#include <gmock/gmock.h>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
constexpr Index n = 210;

struct Case {
    Scalar type;
    bool hermitian;
};
constexpr std::array<Case, 4> cases{{{Scalar::float64, true},
                                     {Scalar::complex128, true},
                                     {Scalar::complex128, false},
                                     {Scalar::complex64, false}}};

/// Random entries of this size, and `strong(i, j)` beside them for i ≥ j.
Dense symmetric(Case own, double noise, const std::function<Complex(Index, Index)>& strong, Index size = n) {
    const Dense random = uniform(size, size, own.type);
    return {size, size, own.type, [&](Index i, Index j) {
                const Complex lower =
                    noise * random(std::max(i, j), std::min(i, j)) + strong(std::max(i, j), std::min(i, j));
                return !own.hermitian || i > j ? lower : i == j ? lower.real() : std::conj(lower);
            }};
}

/// Signs that change at random, and then pairs of rows with nothing on the diagonal.
Dense indefinite(Case own, Index size = n) {
    return symmetric(
        own, 0.5 / std::sqrt(size),
        [&](Index i, Index j) -> Complex {
            if (j < size / 8 * 6) {
                return i != j ? 0 : mix(i) % 2 == 0 ? 1 : -0.8;
            }
            return i != j + 1 || j % 2 == 1
                       ? 0
                       : std::polar(1.0, is_complex(own.type) ? static_cast<double>(j) : 0);
        },
        size);
}

/// Its large entries lie outside every pivot block.
Dense antidiagonal(Case own) {
    return symmetric(own, 0.01, [](Index i, Index j) { return i + j == n - 1 ? 1 : 0; });
}

bool has_symmetry(const Dense& x, Case own) {
    return own.hermitian ? is_exactly_hermitian(x) : x == x.transposed();
}

class Symmetric : public OnEachPlace {};

TEST_P(Symmetric, TheInverseIsSymmetricOnEitherPath) {
    for (const Case own : cases) {
        for (const bool is_for_ldl : {true, false}) {
            const Dense a = is_for_ldl ? indefinite(own) : antidiagonal(own);
            Dense x(n, n, own.type);
            const Report report = expect_inverts(a, options(n, own.hermitian ? 30 : 100, own.type), &x);
            EXPECT_EQ(report.structure, is_for_ldl ? Structure::symmetric : Structure::general);
            EXPECT_TRUE(has_symmetry(x, own));

            Options general = on_cpu(own.type);
            general.structure = Structure::general;
            const Report by_lu = logdet(a.view(), general);
            EXPECT_NEAR(report.log_abs_determinant, by_lu.log_abs_determinant, 1e4 * unit_roundoff(own.type));
            EXPECT_LT(std::abs(report.determinant_sign - by_lu.determinant_sign),
                      1e4 * unit_roundoff(own.type));
        }
    }
}

TEST_P(Symmetric, FallsBackWithoutACopyAndWhenSpilling) {
    for (const Case own : {cases[0], cases[2]}) {
        // Only the last pivot block but one is too weak.
        const Dense late = symmetric(own, 1e-3, [](Index i, Index j) {
            return j == 100 || j == n - 1 ? (i == n - 1 && j == 100 ? 1 : 0) : i == j ? -1 : 0;
        });
        for (const Dense& a : {late, indefinite(own)}) {
            for (const bool spills : {false, true}) {
                Options asked = options(n, 14, own.type);
                asked.host_memory = spills ? std::nullopt : std::optional(3 * a.block().bytes() / 2);
                asked.checkpoint = spills;
                if (GetParam() != Place::cpu) {
                    asked.host_memory.reset(); // a GPU's copy buffers alone are larger
                }
                Dense x(n, n, own.type);
                EXPECT_EQ(expect_inverts(a, asked, &x).structure,
                          a == late ? Structure::general : Structure::symmetric);
                EXPECT_TRUE(has_symmetry(x, own));
            }
        }
    }
}

TEST_P(Symmetric, AnswersEveryQuestionFreshOrKept) {
    for (const Case own : std::span(cases).first(3)) {
        const Dense a = indefinite(own);
        Dense whole = a;
        invert(whole.view(), {.structure = Structure::general});
        const Dense b = uniform(n, 3, own.type, 4);
        const Options asked = options(n, 50, own.type);
        factor(a.view(), asked).save("f.h5", {.overwrite = true});
        const Factorization kept = load_factorization("f.h5");
        EXPECT_EQ(kept.report().structure, Structure::symmetric);
        EXPECT_NEAR(kept.report().log_abs_determinant, logdet(a.view(), on_cpu(own.type)).log_abs_determinant,
                    1e-10);
        EXPECT_THAT(message_of<InputError>([&] { kept.cholesky(Dense(a).view()); }),
                    HasSubstr("not factored by Cholesky"));

        for (const bool is_kept : {false, true}) {
            // Kept factors are read with tiles other than their own.
            Options part = options(n, is_kept ? 64 : 50, own.type);
            part.tile_width = is_kept ? 37 : 50;
            const Dense x(n, 3, own.type);
            is_kept ? kept.solve(b.view(), x.view(), part) : solve(a.view(), b.view(), x.view(), part);
            EXPECT_LT(solution_ratio(a, b, x), 30);

            const auto part_of = [&](Index rows, Index columns, Layout layout = Layout::column_major) {
                Dense found(rows, columns, own.type);
                const Report report = is_kept ? kept.invert(found.view(layout), part)
                                              : invert(a.view(), found.view(layout), part);
                EXPECT_EQ(report.structure, Structure::symmetric);
                return found;
            };
            const Dense by_rows = part_of(n, n, Layout::row_major).transposed();
            EXPECT_LT(distance(by_rows, whole), 1e-12);
            EXPECT_TRUE(has_symmetry(by_rows, own));
            part.diagonal = true;
            EXPECT_LT(distance(part_of(n, 1), {n, 1, own.type, [&](Index i, Index) { return whole(i, i); }}),
                      1e-12);
            part.diagonal = false;
            part.only_rows = {150, 190};
            EXPECT_LT(distance(part_of(2, n),
                               {2, n, own.type, [&](Index i, Index j) { return whole(150 + 40 * i, j); }}),
                      1e-12);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(, Symmetric, OnEachPlace::places(), OnEachPlace::name_of);

class WideSymmetric : public OnEachPlace {};

TEST_P(WideSymmetric, TilesOfSeveralLeaves) {
    const Index size = GetParam() == Place::cpu ? 1300 : 3400;
    for (const Case own : std::span(cases).first(GetParam() == Place::cpu ? 1 : 3)) {
        Dense x(size, size, own.type);
        const Report report =
            expect_inverts(indefinite(own, size), options(size, size / 2 + 500, own.type), &x);
        EXPECT_EQ(report.structure, Structure::symmetric);
        EXPECT_TRUE(has_symmetry(x, own));
    }
}

INSTANTIATE_TEST_SUITE_P(, WideSymmetric, ::testing::Values(Place::cpu, Place::gpu, Place::gpu_int8),
                         OnEachPlace::name_of);

TEST(SymmetricInput, OneTriangleOfAComplexSymmetricMatrixIsEnough) {
    const Dense a = indefinite(cases[2]);
    Dense wanted = a;
    invert(wanted.view());
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
        const Dense half(n, n, a.type, [&](Index i, Index j) {
            return (triangle == Triangle::lower ? i >= j : i <= j) ? a(i, j) : NAN;
        });
        Dense x = half;
        EXPECT_THAT(message_of<InputError>([&] { invert(x.view(), {.triangle = triangle}); }),
                    HasSubstr("--structure symmetric"));
        Options asked{.structure = Structure::symmetric, .triangle = triangle};
        invert(x.view(), asked);
        EXPECT_EQ(x, wanted);

        asked.subset = {9, 2, 5};
        const Dense part(3, 3, a.type);
        const Dense whole_part(3, 3, a.type);
        invert(half.view(), part.view(), asked);
        invert(a.view(), whole_part.view(), {.subset = asked.subset});
        EXPECT_EQ(part, whole_part);
    }
}

TEST(SymmetricInput, AFalseClaimIsRefused) {
    for (const Dense& a : {uniform(n, n), indefinite(cases[1])}) {
        EXPECT_THAT(
            message_of<InputError>([&] { invert(Dense(a).view(), {.structure = Structure::symmetric}); }),
            HasSubstr("is not symmetric"));
    }
}

TEST(SymmetricInput, MembersOfAStackKeepTheirSymmetry) {
    for (const Case own : cases) {
        const Dense x = indefinite(own, 12);
        invert_batch(x.view(), 1, 144);
        EXPECT_TRUE(has_symmetry(x, own));
        EXPECT_LT(inverse_ratio(indefinite(own, 12), x), 30);
    }
}

} // namespace
} // namespace tileinv::testing
