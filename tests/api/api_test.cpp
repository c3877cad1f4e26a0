#include "support/dense.hpp"

#include <tileinv/tileinv.h>

#include <cblas.h>
#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/mman.h>

#include <csignal>
#include <future>

namespace tileinv::testing {
namespace {

using ::testing::HasSubstr;
using Api = InFolder;
using Rows = std::vector<std::vector<double>>;

Rows rows_of(const Dense& a) {
    Rows rows(a.rows, std::vector<double>(a.columns));
    for (Index index = 0; index < a.rows * a.columns; ++index) {
        rows[index % a.rows][index / a.rows] = a(index % a.rows, index / a.rows).real();
    }
    return rows;
}

Index entries_of(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_F(Api, AViewLeavesItsPaddingAlone) {
    for (const Scalar type : {Scalar::float64, Scalar::float32}) {
        const Dense padded = uniform(75, 60, type);
        const Dense before = padded.as(type);
        MatrixView view = padded.view();
        view.rows = 60;
        invert(view, on_cpu(Scalar::float64, 16));
        const auto part = [](const Dense& a, Index first, Index rows) {
            return Dense(rows, 60, a.type, [&](Index i, Index j) { return a(first + i, j); });
        };
        EXPECT_LT(inverse_ratio(part(before, 0, 60), part(padded, 0, 60)), 30);
        EXPECT_EQ(part(before, 60, 15), part(padded, 60, 15));
    }
}

TEST_F(Api, RowsMayBeTheirOwnResultAndSurviveAFailure) {
    for (const std::optional<std::uint64_t> budget : {std::optional<std::uint64_t>(), {200'000}}) {
        const Options options{.host_memory = budget};
        const Dense a = uniform(200, 200);
        Rows rows = rows_of(a);
        Rows other{{7}};
        EXPECT_EQ(invert(rows, other, options).scratch_bytes_written > 0, budget.has_value());
        invert(rows, rows, options);
        EXPECT_EQ(rows, other);
        EXPECT_LT(inverse_ratio(a.transposed(),
                                Dense(200, 200, a.type, [&](Index i, Index j) { return rows[j][i]; })),
                  30);

        const Rows singular = rows_of(product(uniform(200, 199), uniform(199, 200)));
        rows = singular;
        EXPECT_THROW(invert(rows, rows, options), SingularError);
        EXPECT_EQ(rows, singular);
        EXPECT_THAT(files(), ::testing::IsEmpty());
    }
}

TEST_F(Api, BadArgumentsAreNamed) {
    Rows ragged{{1, 2}, {3}};
    EXPECT_THAT(message_of<InputError>([&] { invert(ragged, ragged); }), HasSubstr("row 1 has 1"));
    double value = 1;
    EXPECT_THAT(message_of<InputError>([&] {
                    invert({&value, 2, 1, Layout::row_major});
                }),
                HasSubstr("leading dimension"));
    EXPECT_THAT(message_of<InputError>([&] {
                    invert({&value, 0, 1, Layout::row_major});
                }),
                HasSubstr("from 1"));
    EXPECT_THAT(message_of<InputError>([&] {
                    invert({&value, 1, 1, Layout::row_major}, {.shift = {{0, 1}}});
                }),
                HasSubstr("complex"));
    EXPECT_THAT(message_of<ResourceError>([&] {
                    invert({&value, 1, 1, Layout::row_major}, {.gpus = 99});
                }),
                HasSubstr("--gpus 99"));
    // A device's addresses are reserved like this on the host.
    void* unreadable = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_THAT(message_of<InputError>([&] {
                    invert({static_cast<double*>(unreadable), 2, 2, Layout::row_major});
                }),
                HasSubstr("in neither host memory nor a GPU's"));
    munmap(unreadable, 4096);
}

TEST_F(Api, AShiftMayBeAVector) {
    const Dense a = uniform(3, 3);
    const Dense shifted(
        3, 3, a.type, [&](Index i, Index j) { return a(i, j) + (i == j ? static_cast<double>(i + 1) : 0); });
    invert(a.view(), {.shift = {1, 2, 3}});
    EXPECT_LT(inverse_ratio(shifted, a), 30);
    EXPECT_THROW(invert(a.view(), {.shift = {1, 2}}), InputError);
}

TEST_F(Api, AJobThatIsRefusedItsGpusLeavesNoShiftBehind) {
    const Dense a = uniform(300, 300);
    Options options;
    options.shift = {1};
    options.gpus = 99;
    EXPECT_THROW(invert(a.view(), options), ResourceError);
    EXPECT_TRUE(a == uniform(300, 300));
}

TEST_F(Api, CallbacksCanCancelAndThrow) {
    Options options = on_cpu(Scalar::float64, 16);
    options.progress = [](const Progress& progress) { return std::string_view(progress.phase) != "compute"; };
    EXPECT_THROW(invert(uniform(300, 300).view(), options), Cancelled);
    const auto supply = [](Index first, Index count, double* block, Index stride) {
        copy(identity(40).block().columns_in({first, first + count}),
             {reinterpret_cast<std::byte*>(block), 40, count, stride, Scalar::float64});
    };
    EXPECT_THROW(invert<double>(
                     40, supply, [](Index, const double*) { throw std::domain_error("the caller's"); },
                     on_cpu(Scalar::float64, 16)),
                 std::domain_error);
}

TEST_F(Api, ConcurrentCallsAreRight) {
    std::vector<std::future<void>> calls;
    calls.reserve(6);
    for (int index = 0; index < 6; ++index) {
        calls.push_back(std::async(std::launch::async, [index] {
            for (int round = 0; round < 5; ++round) {
                expect_inverts(uniform(90, 90, Scalar::float64, index),
                               index % 2 == 0 ? Options{} : on_cpu(Scalar::float64, 16));
            }
        }));
    }
    std::ranges::for_each(calls, &std::future<void>::get);
}

TEST_F(Api, LeavesItsHostAsItFoundIt) {
    const auto state = [] {
        cpu_set_t mask{};
        sched_getaffinity(0, sizeof(mask), &mask);
        std::string text =
            std::to_string(openblas_get_num_threads()) + " " + std::to_string(CPU_COUNT(&mask));
        for (const int number : {SIGINT, SIGSEGV, SIGABRT, SIGTRAP}) {
            struct sigaction action {};
            sigaction(number, nullptr, &action);
            text += action.sa_handler == SIG_DFL ? " default" : " handled";
        }
        return text + std::getenv("STARPU_NCPU") + (std::getenv("STARPU_SILENT") != nullptr ? " silent" : "");
    };
    setenv("STARPU_NCPU", "0", 1);
    setenv("HOME", std::filesystem::current_path().c_str(), 1);
    const std::string before = state();
    ::testing::internal::CaptureStderr();
    ::testing::internal::CaptureStdout();
    expect_inverts(uniform(100, 100), on_cpu(Scalar::float64, 16));
    EXPECT_EQ(::testing::internal::GetCapturedStdout() + ::testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(state(), before);
    EXPECT_THAT(files(), ::testing::IsEmpty());
}

TEST_F(Api, AThousandCallsLeakNothing) {
    const Dense a = uniform(40, 40);
    const auto calls = [&](int count) {
        for (int call = 0; call < count; ++call) {
            Options options =
                on_cpu(Scalar::float64, call % 2 == 0 ? std::optional<Index>(16) : std::nullopt);
            options.checkpoint = call % 50 == 0;
            invert(a.view(), options);
        }
    };
    calls(100);
    const Index threads = entries_of("/proc/self/task");
    const Index descriptors = entries_of("/proc/self/fd");
    const auto heap = static_cast<Index>(mallinfo2().uordblks);
    calls(1000);
    EXPECT_LE(entries_of("/proc/self/task"), threads + 1); // a joined thread may linger for a moment
    EXPECT_EQ(entries_of("/proc/self/fd"), descriptors);
    EXPECT_LT(static_cast<Index>(mallinfo2().uordblks) - heap, 200'000);
}

TEST_F(Api, CReturnsStatusesAndText) {
    std::array<double, 4> a{2, 0, 0, 4};
    tileinv_report report{};
    ASSERT_EQ(tileinv_start(nullptr), TILEINV_OK);
    ASSERT_EQ(tileinv_invert(TILEINV_FLOAT64, TILEINV_ROW_MAJOR, 2, a.data(), 2, nullptr, &report),
              TILEINV_OK);
    EXPECT_NEAR(a[3], 0.25, 1e-16);
    EXPECT_NEAR(report.log_abs_determinant, std::log(8), 1e-14);
    a = {1, 2, 2, 4};
    EXPECT_EQ(tileinv_invert(TILEINV_FLOAT64, TILEINV_ROW_MAJOR, 2, a.data(), 2, nullptr, nullptr),
              TILEINV_SINGULAR);
    EXPECT_THAT(tileinv_message(), HasSubstr("singular"));
    EXPECT_EQ(tileinv_invert(9, TILEINV_ROW_MAJOR, 2, a.data(), 2, nullptr, nullptr), TILEINV_BAD_INPUT);
    EXPECT_EQ(tileinv_invert_file("absent.h5", "x.h5", nullptr, nullptr), TILEINV_BAD_INPUT);
    EXPECT_EQ(tileinv_stop(), TILEINV_OK);
}

} // namespace
} // namespace tileinv::testing
