// Matrices and kept factors that lie on a GPU, beside the same calls on host memory.
#include "checks/row_sums.hpp"
#include "support/places.hpp"
#include "tiles/buffer.hpp"
#include "tiles/permutation.hpp"

#include <gmock/gmock.h>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
constexpr Index n = 333;
constexpr std::array layouts{Layout::column_major, Layout::row_major};

/// A copy on the first GPU, with an odd stride.
struct OnGpuCopy {
    Buffer buffer;
    Block block;
    Layout layout;

    explicit OnGpuCopy(const Dense& a, Layout layout = Layout::column_major) : layout(layout) {
        const Dense stored = layout == Layout::row_major ? a.transposed() : a;
        buffer =
            Buffer(stored.rows + 2, stored.columns, a.type, Engine::shared()->accelerators().at(0).get());
        block = buffer.block().rows_in({0, stored.rows});
        block.stride = stored.rows | 1;
        copy(stored.block(), block);
    }

    MatrixView view() const {
        const bool turned = layout == Layout::row_major;
        MatrixView made(static_cast<double*>(nullptr), turned ? block.columns : block.rows,
                        turned ? block.rows : block.columns, block.stride, layout);
        made.data = block.data;
        made.type = block.type;
        return made;
    }

    Dense fetched() const {
        const Dense stored(block.rows, block.columns, block.type);
        copy(block, stored.block());
        return layout == Layout::row_major ? stored.transposed() : stored;
    }
};

class OnCard : public OnEachPlace {
protected:
    static Options options(Scalar type = Scalar::float64) {
        Options options = on_cpu(type, 100);
        options.gpus.reset();
        options.gemm = GetParam() == Place::gpu_int8 ? Gemm::int8 : Gemm::automatic;
        return options;
    }

    static void expect_near(const Dense& found, const Dense& wanted) {
        EXPECT_LE(distance(found, wanted), (is_single(wanted.type) ? 2e-3 : 1e-10) * one_norm(wanted));
    }

    /// Runs `call(a, x, options)` on the host and on the card, into a result of this size.
    template <class Call>
    static void expect_as_on_host(const Dense& a, Index rows, Index columns, const Options& asked,
                                  const Call& call) {
        const Dense wanted(rows, columns, a.type);
        Options on_host = asked;
        on_host.gpus = 0;
        const Report expected = call(Dense(a).view(), wanted.view(), on_host);
        for (const Layout layout : layouts) {
            const OnGpuCopy matrix(a, layout);
            const OnGpuCopy result(Dense(rows, columns, a.type),
                                   layouts.at(a.type == Scalar::float64 ? 1 : 0));
            const Report report = call(matrix.view(), result.view(), asked);
            expect_near(result.fetched(), wanted);
            EXPECT_EQ(matrix.fetched(), a);
            EXPECT_EQ(report.structure, expected.structure);
            EXPECT_THAT(report.log_abs_determinant,
                        ::testing::NanSensitiveDoubleNear(expected.log_abs_determinant, 1e-2));
        }
    }
};

const auto inverting = [](ConstMatrixView a, MatrixView x, const Options& options) {
    return invert(a, x, options);
};

TEST_P(OnCard, InvertsInPlaceWithoutVisitingTheHost) {
    for (const Scalar type : all_types) {
        for (const Dense& a : {uniform(n, n, type), definite(n, type)}) {
            const OnGpuCopy x(a);
            take_moved_bytes();
            const Report report = invert(x.view(), options(type));
            EXPECT_LT(take_moved_bytes(), a.block().bytes() / 10);
            EXPECT_EQ(report.gpus, 1);
            EXPECT_EQ(report.bytes_to_gpu + report.bytes_from_gpu, 0);
            EXPECT_THAT(report.notices, ::testing::IsEmpty());
            EXPECT_LT(inverse_ratio(a, x.fetched()), 30);
            const Report on_host = expect_inverts(a, on_cpu(type));
            EXPECT_EQ(report.structure, on_host.structure);
            EXPECT_NEAR(report.condition / on_host.condition, 1, 0.02);
        }
    }
}

TEST_P(OnCard, TakesEveryOptionOfAnInverse) {
    for (const Scalar type : {Scalar::float32, Scalar::float64, Scalar::complex128}) {
        for (const Dense& a : {generated(n, Kind::economy, type), definite(n, type)}) {
            expect_as_on_host(a, n, n, options(), inverting);
            Options asked = options();
            asked.shift = {2};
            asked.scale = 3;
            asked.triangle = Triangle::upper;
            if (is_exactly_hermitian(a)) {
                expect_as_on_host(a, n, n, asked, inverting);
            }
            asked.triangle.reset();
            asked.diagonal = true;
            expect_as_on_host(a, n, 1, asked, inverting);
            asked = options();
            asked.only_rows = {5, 300, 2};
            expect_as_on_host(a, 3, n, asked, inverting);
            asked = options();
            asked.subset = {7, 1, 200, 100};
            expect_as_on_host(a, 4, 4, asked, inverting);
        }
    }
}

TEST_P(OnCard, SolvesMultipliesAndFactors) {
    for (const Scalar type : {Scalar::float64, Scalar::complex64}) {
        const Dense b = uniform(n, 3, type, 5);
        const OnGpuCopy right(b, Layout::row_major);
        const Dense a = generated(n, Kind::economy, type);
        expect_as_on_host(a, n, 3, options(), [&](ConstMatrixView own, MatrixView x, const Options& asked) {
            return solve(own, right.view(), x, asked);
        });
        expect_as_on_host(a, n, 3, options(), [&](ConstMatrixView own, MatrixView x, const Options& asked) {
            return multiply(own, right.view(), x, asked);
        });
        expect_as_on_host(
            definite(n, type), n, n, options(),
            [](ConstMatrixView own, MatrixView l, const Options& asked) { return cholesky(own, l, asked); });
    }
}

TEST_P(OnCard, TriesOtherScalesAndMethods) {
    Dense indefinite = definite(n);
    indefinite.set(n - 1, n - 2, 1e3);
    indefinite.set(n - 2, n - 1, 1e3);
    for (const Dense& a : {indefinite, badly_scaled(n, 60), zero_leading_block(n - 1), decaying(n)}) {
        // Under a small budget there is no copy to start again from.
        for (const bool is_copied : {true, false}) {
            const OnGpuCopy x(a);
            Options asked = options();
            asked.gpu_memory = is_copied ? std::nullopt : std::optional(Index{400} << 20);
            invert(x.view(), asked);
            Dense wanted = a;
            invert(wanted.view(), on_cpu());
            expect_near(x.fetched(), wanted);
        }
    }
}

TEST_P(OnCard, KeepsAnInverseSymmetricOnEitherPath) {
    const Dense kernel = generated(n, Kind::interpolation, Scalar::complex128);
    const Dense random(n, n, Scalar::float64,
                       [a = uniform(n, n)](Index i, Index j) { return a(i, j) + a(j, i); });
    for (const Dense& a : {kernel, random}) {
        const OnGpuCopy x(a);
        EXPECT_EQ(invert(x.view(), options()).structure,
                  a == random ? Structure::general : Structure::symmetric);
        EXPECT_LT(inverse_ratio(a, x.fetched()), 30);
        EXPECT_TRUE(is_exactly_hermitian(x.fetched()));

        const Dense b = uniform(n, 1, a.type);
        const Dense solved(n, 1, a.type);
        factor(OnGpuCopy(a).view(), options()).solve(b.view(), solved.view());
        EXPECT_LT(solution_ratio(a, b, solved), 30);
    }
}

TEST_P(OnCard, WidensAFloatArrayOnAStartedGpu) {
    constexpr Index size = 2048;
    const Runtime runtime({.gpus = 1});
    const Dense a(size, size, Scalar::float32, [](Index i, Index j) {
        return i == j ? 2 : i + 1 == j ? -1 : 0;
    });
    const Dense column(size, 1, a.type);
    const Report report = invert(a.view(), column.view(), {.only_columns = {{size - 1}}});
    EXPECT_LT(report.bytes_to_gpu, a.block().bytes());
    EXPECT_EQ(report.gpus, 1);
    EXPECT_EQ(column(size - 3, 0), 0.125);
}

TEST_P(OnCard, ARefusalLeavesTheArray) {
    const Dense a = uniform(n, n);
    a.set(200, 300, NAN);
    const OnGpuCopy bad(a, Layout::row_major);
    EXPECT_THAT(message_of<InputError>([&] { invert(bad.view(), options()); }),
                HasSubstr("NaN at row 200, column 300"));
    EXPECT_EQ(bad.fetched(), a);

    const Dense singular(n, n, Scalar::float64,
                         [&](Index i, Index j) { return a(std::max<Index>(i, 1) % 200, j); });
    const OnGpuCopy x(singular);
    EXPECT_THROW(invert(x.view(), options()), SingularError);
    EXPECT_EQ(x.fetched(), singular);

    MatrixView beyond = x.view();
    beyond.leading_dimension = Index{1} << 30;
    EXPECT_THAT(message_of<InputError>([&] { invert(beyond, options()); }), HasSubstr("invalid"));
}

TEST_P(OnCard, PassesThroughTheHostOnlyIfItMust) {
    const Dense a = uniform(n, n);
    for (const bool checkpoint : {false, true}) {
        const OnGpuCopy x(a);
        Options asked = options();
        asked.gpus = checkpoint ? 1 : 0;
        asked.checkpoint = checkpoint;
        EXPECT_THAT(invert(x.view(), asked).notices,
                    ::testing::Contains(HasSubstr("passes through host memory")));
        EXPECT_LT(inverse_ratio(a, x.fetched()), 30);
    }
}

TEST_P(OnCard, InvertsAStack) {
    const Dense members = uniform(6, 6 * 50);
    const OnGpuCopy x(members);
    MatrixView first = x.view();
    first.columns = 6;
    invert_batch(first, 50, 6 * x.block.stride);
    MatrixView on_host = members.view();
    on_host.columns = 6;
    invert_batch(on_host, 50, 36);
    EXPECT_EQ(x.fetched(), members);
}

TEST_P(OnCard, KeptFactorsStayThereUntilTheyAreDropped) {
    Card& card = *Engine::shared()->accelerators().at(0);
    Options asked = options();
    asked.gpus = 1;
    for (const Dense& a : {uniform(n, n), definite(n, Scalar::complex128)}) {
        const Dense b = uniform(n, 2, a.type, 3);
        const Dense x(n, 2, a.type);
        const OnGpuCopy on_gpu(a, Layout::row_major);
        factor(a.view(), asked).save("f.h5", {.overwrite = true});
        const Index free = card.free_memory();
        for (const Factorization& kept :
             {factor(a.view(), asked), factor(on_gpu.view(), options()), load_factorization("f.h5", asked)}) {
            const Report report = kept.solve(b.view(), x.view(), options());
            EXPECT_EQ(report.gpus, 1);
            EXPECT_EQ(report.bytes_to_gpu, b.block().bytes());
            EXPECT_LT(solution_ratio(a, b, x), 30);
            kept.solve(b.view(), x.view(), on_cpu());
            EXPECT_LT(solution_ratio(a, b, x), 30);

            const OnGpuCopy inverse(Dense(n, n, a.type), Layout::row_major);
            kept.invert(inverse.view(), options());
            EXPECT_LT(inverse_ratio(a.transposed(), inverse.fetched().transposed()), 100);
            kept.save("again.h5", {.overwrite = true});
            load_factorization("again.h5", on_cpu()).solve(b.view(), x.view());
            EXPECT_LT(solution_ratio(a, b, x), 30);
        }
        if (GetParam() == Place::stand_in) { // other processes may share a real card
            EXPECT_EQ(card.free_memory(), free);
        }
    }
}

TEST_P(OnCard, FactorsThatLeaveNoRoomStayOnTheHost) {
    const Dense a = uniform(n, n);
    Options asked = options();
    asked.gpus = 1;
    asked.gpu_memory = Index{400} << 20;
    const Dense b = uniform(n, 1);
    EXPECT_GT(factor(a.view(), asked).solve(b.view(), b.view(), asked).bytes_to_gpu, a.block().bytes());
}

TEST_P(OnCard, PassesMatchTheHosts) {
    for (const Scalar type : all_types) {
        const Dense a = uniform(n, n, type);
        const OnGpuCopy own(a);
        for (const auto only : {std::optional<Triangle>(), {Triangle::upper}, {Triangle::lower}}) {
            EXPECT_EQ(largest_in_columns(own.block, 1, only, -1), largest_in_columns(a.block(), 1, only, -1));
        }
        EXPECT_NEAR(squares_in(own.block, 7), squares_in(a.block(), 7), 1e-12);

        const std::vector<double> weights(n, 0.5);
        const std::vector<ProbeRow> probes = probe_rows(n);
        std::array<RowSums, 2> rows{RowSums(n), RowSums(n)};
        std::array<std::vector<ProbeRow>, 2> columns{probes, probes};
        std::vector<Index> places(n);
        std::ranges::generate(places, [j = 0]() mutable { return 10 * j++ % n; });
        for (int side = 0; const Block block : {own.block, a.block()}) {
            rows.at(side).add(
                block, type,
                [&](Index j) {
                    return RowSums::Column{0.25, probes[j], 1.0 + j % 3};
                },
                1);
            add_adjoint_products(block, weights.data(), probes.data(), columns.at(side++).data());
            permute_columns(block, places, 1);
            transpose_in_place(block);
            conjugate_in_place(block);
            mirror(block({0, 100}, {0, 100}), Triangle::upper, {.conjugated = true});
            mirror(block({100, n}, {100, n}), Triangle::lower, {.averaged = true});
            multiply_in_place(block, 3);
        }
        EXPECT_EQ(own.fetched(), a);
        for (Index i = 0; i < n; ++i) {
            EXPECT_LT(squared_distance(rows[0].products(i), rows[1].products(i)), 1e-24);
            EXPECT_NEAR(rows[0].magnitude_sum(i), rows[1].magnitude_sum(i), 1e-12);
            EXPECT_NEAR(rows[0].largest_magnitude(i), rows[1].largest_magnitude(i), 1e-15);
            EXPECT_LT(squared_distance(columns[0][i], columns[1][i]), 1e-24);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(, OnCard, ::testing::Values(Place::stand_in, Place::gpu, Place::gpu_int8),
                         OnEachPlace::name_of);

} // namespace
} // namespace tileinv::testing
