// The survey of real CUDA devices, on the stand-in runtime. Devices are found once, so each test is a
// process.
#include "runtime/planner/survey.hpp"
#include "stand_in_cuda/runtime.hpp"

#include <tileinv/tileinv.hpp>

#include <cuda_runtime.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <filesystem>

namespace tileinv::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
constexpr Index gib = Index{1} << 30;

void with_cards(std::vector<StandInCard> cards, const std::function<void()>& test) {
    const auto run = [&] {
        std::string cache = ::testing::TempDir() + "rates-XXXXXX";
        setenv("XDG_CACHE_HOME", mkdtemp(cache.data()), 1);
        stand_in_cuda().cards = cards;
        test();
        std::filesystem::remove_all(cache);
        const ::testing::TestResult& result =
            *::testing::UnitTest::GetInstance()->current_test_info()->result();
        for (int part = 0; part < result.total_part_count(); ++part) {
            fmt::print(stderr, "{}\n", result.GetTestPartResult(part).message());
        }
        std::_Exit(result.Failed() ? 1 : 0);
    };
    EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "");
}

Forecast planned(Index n, Options options = {}) {
    options.host_memory = 1024 * gib;
    return plan(n, Scalar::float64, options, {.in_memory = true});
}

std::vector<std::string> chosen(Index wanted) {
    std::vector<std::string> names;
    for (const auto& gpu : choose_gpus(find_cuda_devices(), wanted, Scalar::float64, {}).accelerators) {
        names.push_back(gpu->name().substr(0, 5));
    }
    return names;
}

TEST(Survey, AnOldDriverIsNamedWithBothVersions) {
    with_cards({{}}, [] {
        stand_in_cuda().driver_version = 11040;
        const auto names_both = AllOf(HasSubstr("too old"), HasSubstr("supports CUDA 11.4"),
                                      HasSubstr(fmt::format("built with CUDA {}.", CUDART_VERSION / 1000)));
        const Forecast forecast = planned(20000, {.gpu_memory = 16 * gib});
        EXPECT_EQ(forecast.gpus, 0);
        EXPECT_THAT(forecast.notices, Contains(names_both));
        EXPECT_THAT([] { Runtime({.gpus = 1}); }, ::testing::ThrowsMessage<ResourceError>(names_both));
    });
}

TEST(Survey, NoDriverIsNoTrouble) {
    with_cards({}, [] {
        stand_in_cuda().driver_version = 0;
        EXPECT_THAT(planned(20000).notices, ::testing::IsEmpty());
    });
}

TEST(Survey, MissingLibrariesAreNamed) {
    with_cards({{}}, [] {
        stand_in_cuda().has_libraries = false;
        EXPECT_THAT(planned(20000).notices,
                    Contains(AllOf(HasSubstr("on the CPU"), HasSubstr("tileinv[cuda]"))));
    });
}

TEST(Survey, CardsThatAreFullBusyOrTooOldAreSkipped) {
    with_cards({{.free = gib / 100},
                {.is_taken = true},
                {},
                {.runs_kernels = false},
                {.free = 2 * gib},
                {.pins = false}},
               [] {
                   EXPECT_THAT(chosen(6), ElementsAre("GPU 2", "GPU 5"));
                   const Forecast forecast = planned(60000);
                   EXPECT_GE(forecast.gpus, 1);
                   EXPECT_THAT(forecast.notices, Contains(AllOf(HasSubstr("GPU 0 (Stand-in) has only"),
                                                                HasSubstr("GPU 1 (Stand-in) cannot be used"),
                                                                HasSubstr("no kernel image"),
                                                                HasSubstr("GPU 4 (Stand-in) has only"))));
                   EXPECT_THAT(describe_gpus(),
                               ElementsAre(HasSubstr("driver"), HasSubstr("skipped"), HasSubstr("skipped"),
                                           HasSubstr("free of"), HasSubstr("skipped"), HasSubstr("free of"),
                                           HasSubstr("free of")));
                   EXPECT_THAT([] { Runtime({.gpus = 4}); },
                               ::testing::ThrowsMessage<ResourceError>(HasSubstr("but 3 can be used")));
               });
}

TEST(Survey, TheEmptiestIsPreferredAndOthersAreLeftAlone) {
    with_cards({{.free = 40 * gib}, {.free = 60 * gib}, {}, {}}, [] {
        EXPECT_THAT(chosen(1), ElementsAre("GPU 2"));
        EXPECT_FALSE(stand_in_cuda().cards[3].has_context);
        EXPECT_THAT(chosen(3), ElementsAre("GPU 2", "GPU 3", "GPU 1"));
    });
}

TEST(Survey, ASlowLinkDoesNotInheritAFastOnesRate) {
    with_cards({{.copy_microseconds = 0}, {.copy_microseconds = 100'000}}, [] {
        const std::vector<Gpu> gpus = choose_gpus(find_cuda_devices(), 2, Scalar::float64, {}).surveys;
        EXPECT_LE(gpus.at(1).link_bytes, 2048 * 2048 * 8 / 0.1);
        EXPECT_GT(gpus.at(0).link_bytes, gpus.at(1).link_bytes);
    });
}

} // namespace
} // namespace tileinv::testing
