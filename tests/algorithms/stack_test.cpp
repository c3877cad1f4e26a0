#include "support/places.hpp"

#include <gmock/gmock.h>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;

class Stack : public OnEachPlace {
protected:
    static Options batch_options(Scalar type) {
        Options chosen = on_cpu(type);
        chosen.gpus = GetParam() == Place::cpu ? 0 : 1;
        return chosen;
    }
    static Dense member(const Dense& stack, Index index) {
        return {stack.rows, stack.rows, stack.type,
                [&](Index i, Index j) { return stack(i, index * stack.rows + j); }};
    }
    static Report invert_every(Index step, const Dense& stack, const Options& options) {
        MatrixView first = stack.view();
        first.columns = stack.rows;
        return invert_batch(first, stack.columns / stack.rows / step, step * stack.rows * stack.rows,
                            options);
    }
};
INSTANTIATE_TEST_SUITE_P(On, Stack, ::testing::Values(Place::cpu, Place::stand_in, Place::gpu),
                         OnEachPlace::name_of);

TEST_P(Stack, InvertsEachMember) {
    for (const Scalar type : all_types) {
        for (const auto& [n, count] : {std::pair{1, 3}, {2, 50}, {6, 300}, {33, 20}, {70, 3}}) {
            const Dense stack = uniform(n, Index{n} * count, type);
            const Dense inverses = stack.as(type);
            EXPECT_EQ(invert_every(1, inverses, batch_options(type)).count, count);
            for (Index index = 0; index < count; ++index) {
                ASSERT_LT(inverse_ratio(member(stack, index), member(inverses, index)), 30)
                    << n << " " << name(type);
            }
        }
    }
}

TEST_P(Stack, KeepsTheResidualSmallOnHardMembers) {
    for (const Dense& a : {hilbert(9, 0), kernel(38, 1e-10), badly_scaled(20, 60), zero_leading_block(8),
                           kernel(1030, 1e-6)}) {
        const Dense x = a.as(a.type);
        invert_every(1, x, batch_options(a.type));
        EXPECT_LT(inverse_ratio(a, x), 30) << a.rows;
    }
}

TEST_P(Stack, NamesSingularMembersAndLeavesThemAndTheGaps) {
    const Dense stack = uniform(4, 4 * Index{20});
    fill_zero(stack.block().columns_in({4 * Index{6}, 4 * 6 + 1}));
    copy(stack.block().columns_in({56, 57}), stack.block().columns_in({57, 58}));
    const Dense after = stack.as(stack.type);
    EXPECT_THAT(message_of<SingularError>([&] { invert_every(2, after, batch_options(stack.type)); }),
                HasSubstr(": 3, 7 (counting"));
    for (const Index untouched : {1, 6, 14, 19}) {
        EXPECT_EQ(member(after, untouched), member(stack, untouched));
    }
    EXPECT_LT(inverse_ratio(member(stack, 18), member(after, 18)), 30);
    stack.set(2, 4 * 5 + 1, INFINITY);
    const Dense before = stack.as(stack.type);
    EXPECT_THAT(message_of<InputError>([&] { invert_every(1, stack, batch_options(stack.type)); }),
                HasSubstr("member 5 of the batch holds Inf at row 2, column 1"));
    EXPECT_EQ(stack, before);
}

TEST(SolveStack, IsBackwardStableInAllTypesAndLayouts) {
    constexpr Index count = 9;
    for (const Scalar type : all_types) {
        for (const auto& [n, k] : {std::pair<Index, Index>{1, 2}, {6, 1}, {40, 7}, {70, 300}}) {
            const Dense one = is_single(type) ? definite(n, type) : kernel(n, 1e-9).as(type);
            const auto member = [&, n = n](Index m) {
                return Dense(n, n, type, [&](Index i, Index j) { return one((i + m) % n, j); });
            };
            const Dense x = uniform(n, k, type);
            // Row-major members of A, and column-major ones of B.
            const Dense a(n, n * count, type,
                          [&, n = n](Index i, Index j) { return one((j % n + j / n) % n, i); });
            const Dense b(n, k * count, type);
            for (Index m = 0; m < count; ++m) {
                copy(product(member(m), x).block(), b.block().columns_in({m * k, (m + 1) * k}));
            }
            // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it is written through its view
            const Dense solved = b;
            MatrixView first_a = a.view(Layout::row_major);
            MatrixView first_b = solved.view();
            first_a.rows = n;
            first_b.columns = k;
            solve_batch(first_a, count, n * n, first_b, n * k, on_cpu(type));
            for (Index m = 0; m < count; ++m) {
                const auto own = [&, n = n, k = k](const Dense& all) {
                    return Dense(n, k, type, [&](Index i, Index j) { return all(i, m * k + j); });
                };
                EXPECT_LT(solution_ratio(member(m), own(b), own(solved)), 30)
                    << n << " x " << k << ", " << name(type);
            }
        }
    }
}

TEST(SolveStack, LeavesWhatFailsUnchanged) {
    const std::array<double, 8> a{2, 0, 0, 4, 1, 1, 1, 1};
    std::array<double, 4> b{2, 2, 3, NAN};
    const auto solve_both = [&] {
        solve_batch({a.data(), 2, 2, Layout::row_major}, 2, 4, {b.data(), 2, 1, 1, Layout::row_major}, 2);
    };
    EXPECT_THAT(message_of<InputError>(solve_both), ::testing::HasSubstr("member 1 of B holds NaN"));
    EXPECT_EQ(b[0], 2);
    b[3] = 3;
    EXPECT_THAT(message_of<SingularError>(solve_both), ::testing::HasSubstr("1 of the 2 members"));
    EXPECT_THAT(b, ::testing::ElementsAre(1, 0.5, 3, 3));
}

} // namespace
} // namespace tileinv::testing
