#include "support/places.hpp"

#include <gmock/gmock.h>

#include <numeric>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
using Indices = std::vector<Index>;

Indices all_of(Index n) {
    Indices indices(n);
    std::iota(indices.begin(), indices.end(), 0);
    return indices;
}

Dense part_of(const Dense& a, const Indices& rows, const Indices& columns) {
    return {std::ssize(rows), std::ssize(columns), a.type,
            [&](Index i, Index j) { return a(rows[i], columns[j]); }};
}

Dense inverse_of(const Dense& a) {
    Dense x = a.as(scalar_with(is_complex(a.type), false));
    invert(x.view(), on_cpu());
    return x;
}

/// A general matrix that needs its pivots, and is well enough conditioned for single precision.
Dense shuffled(Index n, Scalar type) {
    const Dense a = uniform(n, n, type);
    return {n, n, type, [&](Index i, Index j) {
                return a(i, j) + ((7 * i + 3) % n == j ? std::sqrt(static_cast<double>(n)) : 0);
            }};
}

void expect_near(const Dense& found, const Dense& expected, const std::string& what) {
    EXPECT_LT(distance(found.as(expected.type), expected),
              3000 * unit_roundoff(found.type) * one_norm(expected))
        << what << ", " << name(found.type);
}

using Invert = std::function<Report(const MatrixView&, const Options&)>;

/// Asks for each kind of part, in both layouts.
void expect_parts(const Dense& a, const Invert& ask, const Options& plain) {
    const Index n = a.rows;
    const Dense x = inverse_of(a);
    const Indices few{n - 1, 0, 40, 17};
    const Indices many{5, 4, 3, 60, 61, 62, 1, 2, 0, 33, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
    for (const auto& [rows, columns] :
         {std::pair{few, Indices{}}, {{}, many}, {few, many}, {many, few}, {{}, {}}}) {
        Options options = plain;
        options.only_rows = rows.empty() ? std::nullopt : std::optional<IndexSet>(rows);
        options.only_columns = columns.empty() ? std::nullopt : std::optional<IndexSet>(columns);
        const Dense expected =
            part_of(x, rows.empty() ? all_of(n) : rows, columns.empty() ? all_of(n) : columns);
        const std::string what =
            std::to_string(rows.size()) + " rows, " + std::to_string(columns.size()) + " columns";
        const Dense by_columns(expected.rows, expected.columns, a.type);
        ask(by_columns.view(), options);
        expect_near(by_columns, expected, what);
        const Dense by_rows(expected.columns, expected.rows, a.type);
        ask(by_rows.view(Layout::row_major), options);
        expect_near(by_rows.transposed(), expected, what + ", row-major");
    }
    Options options = plain;
    options.diagonal = true;
    const Dense diagonal(n, 1, a.type);
    ask(diagonal.view(), options);
    expect_near(diagonal, {n, 1, x.type, [&](Index i, Index) { return x(i, i); }}, "diagonal");
}

void expect_determinant(const Report& report, const Dense& a) {
    const Dense copy = a.as(scalar_with(is_complex(a.type), false));
    const Report expected = invert(copy.view(), on_cpu());
    EXPECT_NEAR(report.log_abs_determinant, expected.log_abs_determinant, 1e4 * unit_roundoff(a.type));
    EXPECT_LT(std::abs(report.determinant_sign - expected.determinant_sign), 1e4 * unit_roundoff(a.type));
}

class Questions : public OnEachPlace {
protected:
    static constexpr Index n = 75;

    /// For each method, and in each type unless stand-ins would only repeat the CPU's arithmetic.
    static void for_each_matrix(const std::function<void(const Dense&, const Options&)>& body) {
        for (const Scalar type : all_types) {
            if (GetParam() != Place::cpu && GetParam() < Place::gpu && type != Scalar::complex128) {
                continue;
            }
            body(shuffled(n, type), options(n, 16, type));
            body(definite(n, type), options(n, 16, type));
        }
    }
};
INSTANTIATE_TEST_SUITE_P(On, Questions, OnEachPlace::places(), OnEachPlace::name_of);

TEST_P(Questions, FromTheMatrix) {
    for_each_matrix([](const Dense& a, const Options& options) {
        const Dense by_rows = a.transposed();
        const ConstMatrixView view = is_single(a.type) ? a.view() : by_rows.view(Layout::row_major);
        expect_parts(
            a, [&](const MatrixView& x, const Options& own) { return invert(view, x, own); }, options);
        expect_determinant(logdet(view, options), a);
    });
}

TEST_P(Questions, FromKeptFactorsAtAnotherWidth) {
    for_each_matrix([](const Dense& a, Options options) {
        factor(a.view(), options).save("f.h5");
        for (const Factorization& factors : {factor(a.view(), options), load_factorization("f.h5")}) {
            options.tile_width = 11;
            expect_determinant(factors.report(), a);
            expect_parts(
                a, [&](const MatrixView& x, const Options& own) { return factors.invert(x, own); }, options);
            for (const Index columns : {1, 37}) {
                const Dense b = uniform(n, columns, a.type, 2);
                const Dense x(n, columns, a.type);
                factors.solve(b.view(), x.view(), options);
                EXPECT_LT(solution_ratio(a, b, x), 30);
            }
        }
        std::filesystem::remove("f.h5");
    });
}

TEST_P(Questions, Spilling) {
    constexpr Index size = 300;
    Options small = options(size, 10);
    small.host_memory = 380'000;
    for (const Dense& a : {shuffled(size, Scalar::float64), definite(size)}) {
        const Factorization factors = factor(a.view(), small);
        EXPECT_GT(factors.report().scratch_bytes_written, 0);
        expect_parts(
            a, [&](const MatrixView& x, const Options& own) { return factors.invert(x, own); }, small);
        expect_parts(
            a, [&](const MatrixView& x, const Options& own) { return invert(a.view(), x, own); }, small);
    }
    EXPECT_THAT(files(), ::testing::IsEmpty());
}

TEST_P(Questions, CholeskyGivesTheLowerFactor) {
    for (const Scalar type : all_types) {
        const Dense plain = definite(n, type);
        const Dense a(n, n, type, [&](Index i, Index j) {
            return plain(i, j) * std::ldexp(1.0, static_cast<int>(i % 5 + j % 5));
        });
        const Dense l =
            a; // NOLINT(performance-unnecessary-copy-initialization): it is written through its view
        cholesky(l.view(), l.view(), options(n, 16, type));
        const Dense adjoint(n, n, type, [&](Index i, Index j) { return std::conj(l(j, i)); });
        expect_near(product(l, adjoint).as(type), a, "L Lᴴ");
        EXPECT_EQ(l(3, 4), 0.0);
        EXPECT_EQ(l(0, n - 1), 0.0);

        const Dense by_rows(n, n, type);
        factor(a.view(), options(n, 16, type)).cholesky(by_rows.view(Layout::row_major));
        expect_near(by_rows.transposed(), l, "from kept factors");
    }
}

TEST_P(Questions, SubsetScaleAndShiftInAnyOrderOfOneTriangle) {
    const Dense whole = definite(n, Scalar::complex128);
    const Dense upper(n, n, whole.type, [&](Index i, Index j) { return i <= j ? whole(i, j) : NAN; });
    Indices chosen;
    for (Index i = 0; i < 50; ++i) {
        chosen.push_back(i * 23 % n);
    }
    for (const bool sorted : {false, true}) {
        if (sorted) {
            std::ranges::sort(chosen);
        }
        const Dense part = part_of(whole, chosen, chosen);
        const Dense expected(50, 50, whole.type,
                             [&](Index i, Index j) { return -0.3 * part(i, j) + (i == j ? 100.0 : 0.0); });
        Options adjusted = options(n, 16, whole.type);
        adjusted.subset = chosen;
        adjusted.scale = -0.3;
        adjusted.shift = {100};
        adjusted.triangle = Triangle::upper;

        const Dense x(50, 50, whole.type);
        invert(upper.transposed().view(Layout::row_major), x.view(), adjusted);
        EXPECT_LT(inverse_ratio(expected, x), 30);
        const Dense b = uniform(50, 3, whole.type);
        const Dense c(50, 3, whole.type);
        multiply(upper.view(), b.view(), c.view(), adjusted);
        expect_near(c, product(expected, b), "product");
        factor(upper.view(), adjusted).solve(c.view(), c.view(), adjusted);
        expect_near(c, b, "solution");
    }
}

// The budget is too small for a copy, so a failed Cholesky must be undone from the other triangle.
TEST_P(Questions, WorkInTheCallersArrayWhenAllowed) {
    constexpr Index size = 400;
    Options tight = options(size, 16);
    tight.host_memory = 1'000'000;
    tight.cpus = 1;
    tight.scale = 3;
    tight.shift = {0.5};
    const Dense late_failure = definite(size);
    late_failure.set(size - 1, size - 1, 1e-3);
    for (const Dense& given : {shuffled(size, Scalar::float64), definite(size), late_failure}) {
        const Dense a(size, size, given.type,
                      [&](Index i, Index j) { return 3.0 * given(i, j) + (i == j ? 0.5 : 0.0); });
        const Dense b = uniform(size, 5);
        const Dense x(size, 5);
        const Dense by_rows = given.transposed();
        tight.overwrite_a = true;
        EXPECT_EQ(solve(by_rows.view(Layout::row_major), b.view(), x.view(), tight).scratch_bytes_written, 0);
        EXPECT_LT(solution_ratio(a, b, x), 30);

        const Dense workspace =
            given; // NOLINT(performance-unnecessary-copy-initialization): it is written through its view
        factor(workspace.view(), tight).solve(b.view(), x.view());
        EXPECT_LT(solution_ratio(a, b, x), 30);

        const Dense inverse = given; // NOLINT(performance-unnecessary-copy-initialization): likewise
        tight.overwrite_a = false;
        invert(inverse.view(), tight);
        EXPECT_LT(inverse_ratio(a, inverse), 30);
    }
}

using Parts = InFolder;

TEST_F(Parts, TakeOnlyTheFlopsThatTheyNeed) {
    constexpr Index n = 600;
    const auto flops = [](const Report& report) {
        return report.tflops * 1e12 * report.seconds.total / (n * n * n);
    };
    const Dense a = definite(n);
    const Dense diagonal(n, 1);
    Options options = on_cpu();
    EXPECT_NEAR(flops(logdet(a.view(), options)), 1.0 / 3, 0.01);
    options.diagonal = true;
    EXPECT_NEAR(flops(invert(a.view(), diagonal.view(), options)), 2.0 / 3, 0.01);
    EXPECT_NEAR(flops(factor(a.view()).invert(diagonal.view(), options)), 1.0 / 3, 0.01);
    EXPECT_NEAR(flops(factor(uniform(n, n).view()).invert(Dense(n, n).view())), 4.0 / 3, 0.01);
}

TEST_F(Parts, AreRefusedForASingularMatrix) {
    const Dense tall = uniform(80, 79);
    const Dense vector(80, 1);
    Options diagonal;
    diagonal.diagonal = true;
    Options column;
    column.only_columns = IndexSet{3};
    for (const Dense& a : {product(tall, uniform(79, 80, tall.type, 2)), product(tall, tall.transposed())}) {
        EXPECT_THROW(invert(a.view(), vector.view(), diagonal), SingularError);
        EXPECT_THROW(invert(a.view(), vector.view(), column), SingularError);
        EXPECT_THROW(logdet(a.view()), SingularError);
        EXPECT_THROW(factor(a.view()), SingularError);
    }
}

TEST_F(Parts, AFaultInAnyProductIsCaught) {
    const Dense a = definite(64);
    const Dense vector(64, 1);
    Options options = on_cpu(a.type, 16);
    options.gpus = 1;
    Options diagonal = options;
    diagonal.diagonal = true;
    const Factorization factors = factor(a.view());
    const Dense b = uniform(64, 1);
    const std::array<std::function<Report()>, 3> jobs{
        [&] { return invert(a.view(), vector.view(), diagonal); }, [&] { return logdet(a.view(), options); },
        [&] { return factors.solve(b.view(), vector.view(), options); }};
    for (const auto& job : jobs) {
        for (int gemm = 0; gemm < 6; ++gemm) {
            const StandIns faulty({make_faulty_stand_in(Index{1} << 30, gemm)});
            try {
                // It may have been tried again, without the fault.
                const Report report = job();
                EXPECT_TRUE(!report.warnings.empty() || report.residual < 1e-12) << gemm;
                EXPECT_TRUE(!report.warnings.empty() || report.operation != Operation::solve) << gemm;
            } catch (const SingularError& error) {
                EXPECT_THAT(error.what(), HasSubstr("failed its check"));
            }
        }
    }
}

TEST_F(Parts, OneThatIsLostInTheRoundingOfTheRestSaysSo) {
    const Dense a(2, 2, Scalar::float64, [](Index i, Index j) { return i == j ? 1e-30 : 1; });
    const Dense vector(2, 1);
    Options options;
    options.diagonal = true;
    EXPECT_THAT(invert(a.view(), vector.view(), options).warnings,
                ::testing::ElementsAre(HasSubstr("none of its digits")));

    // Here only the units make it small.
    const Dense b(2, 2, Scalar::float64, [](Index i, Index j) { return i == j ? 1 : i == 0 ? 1e20 : 3e-20; });
    EXPECT_THAT(invert(b.view(), vector.view(), options).warnings, ::testing::IsEmpty());
}

TEST_F(Parts, SetsAndShapesMustFit) {
    const Dense a = uniform(5, 5);
    const auto refusal = [&](const IndexSet& rows, Index given_rows) {
        Options options;
        options.only_rows = rows;
        return message_of<InputError>([&] { invert(a.view(), Dense(given_rows, 5).view(), options); });
    };
    EXPECT_THAT(refusal({1, 5}, 2), HasSubstr("names 5"));
    EXPECT_THAT(refusal({1, -1}, 2), HasSubstr("names -1"));
    EXPECT_THAT(refusal({1, 1}, 2), HasSubstr("1 twice"));
    EXPECT_THAT(refusal(std::vector<bool>(5), 1), HasSubstr("nothing"));
    EXPECT_THAT(refusal(std::vector<bool>(4, true), 4), HasSubstr("has 4 entries"));
    EXPECT_THAT(refusal({1, 2}, 5), HasSubstr("must be 2 x 5"));

    Options options;
    options.subset = {0, 2};
    EXPECT_THAT(message_of<InputError>([&] { invert(a.view(), options); }), HasSubstr("the result is 2 x 2"));
    EXPECT_EQ(a, uniform(5, 5));
}

TEST(Operands, EachTakesOnlyItsOwnHeight) {
    for (const Index rows : {1, 4}) {
        const Dense a = uniform(rows, 200'000);
        const Dense c(rows, rows);
        const Report report = multiply(a.view(), a.view(Layout::row_major), c.view(), on_cpu());
        EXPECT_LT(report.peak_host_bytes, 3 * a.block().bytes() + 100 * a.columns);
        expect_near(c, product(a, a.transposed()), "A Aᵀ");
    }
}

} // namespace
} // namespace tileinv::testing
