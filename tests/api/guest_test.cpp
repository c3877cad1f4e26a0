// The library as a guest in a program that forks, cancels, and has other uses for its cores and its
// environment.
#include "runtime/host_limits.hpp"
#include "runtime/starpu_environment.hpp"
#include "support/dense.hpp"

#include <cblas.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <thread>

namespace tileinv::testing {
namespace {

using Guest = InFolder;

/// Whether `work` ends in a forked child without a failed expectation.
bool passes_in_child(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(300);
        EXPECT_NO_THROW(work());
        static_cast<void>(std::fflush(stdout));
        _exit(::testing::Test::HasFailure() ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}

TEST_F(Guest, AChildThatIsForkedWhileARuntimeLivesWorks) {
    Options options = on_cpu(Scalar::float64, 64);
    options.cpus = 2;
    std::optional<Runtime> runtime(options);
    expect_inverts(uniform(600, 600), options);
    EXPECT_TRUE(passes_in_child([&] {
        expect_inverts(uniform(600, 600), options);
        runtime.reset();
        options.checkpoint = true;
        expect_inverts(definite(300), options);
        options.gpus = 1;
        EXPECT_THAT([&] { invert(uniform(9, 9).view(), options); },
                    ::testing::ThrowsMessage<ResourceError>(::testing::HasSubstr("forked")));
    }));
    expect_inverts(uniform(600, 600), options);
}

TEST_F(Guest, AChildThatIsForkedDuringACallSaysSo) {
    Options options = on_cpu(Scalar::float64, 16);
    std::optional<bool> said_so;
    options.progress = [&](const Progress&) {
        said_so = said_so ? *said_so : passes_in_child([] {
            EXPECT_THAT([] { invert(uniform(9, 9).view()); },
                        ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("forked during a call")));
        });
        return true;
    };
    invert(uniform(100, 100).view(), options);
    EXPECT_EQ(said_so, true);
}

TEST_F(Guest, OpenblasGetsNoMoreThreadsThanCores) {
    Options options = on_cpu(Scalar::float64, std::nullopt);
    options.cpus = 4 * usable_cpus();
    int most = 0;
    options.progress = [&](const Progress& progress) {
        most = std::max(most, std::string_view(progress.phase) == "compute" ? openblas_get_num_threads() : 0);
        return true;
    };
    invert(uniform(800, 800).view(), options);
    EXPECT_GE(most, 1);
    EXPECT_LE(most, usable_cpus());
}

TEST_F(Guest, AJobOnTheCallingThreadCanBeStoppedMidway) {
    Options options;
    options.progress = [](const Progress& progress) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100)); // so that the next call is due
        return std::string_view(progress.phase) != "compute" || progress.fraction == 0;
    };
    EXPECT_THROW(invert(uniform(100, 100).view(), options), Cancelled);
}

TEST_F(Guest, StarpusSettingsLeaveTheListThatOthersReadAlone) {
    setenv("STARPU_NCPU", "0", 1);
    char** const list = environ;
    const auto entries = [&] {
        std::vector<char*> found;
        for (char** entry = list; *entry != nullptr; ++entry) {
            found.push_back(*entry);
        }
        return found;
    };
    const std::vector<char*> before = entries();
    {
        const StarpuEnvironment ours({"STARPU_SILENT=1"});
        EXPECT_STREQ(std::getenv("STARPU_SILENT"), "1");
        EXPECT_EQ(std::getenv("STARPU_NCPU"), nullptr);
        EXPECT_EQ(entries(), before);
    }
    EXPECT_EQ(environ, list);
    {
        const StarpuEnvironment ours({"STARPU_SILENT=1"});
        setenv("SET_MEANWHILE", "yes", 1);
    }
    EXPECT_STREQ(std::getenv("SET_MEANWHILE"), "yes");
    EXPECT_STREQ(std::getenv("STARPU_NCPU"), "0");
    EXPECT_EQ(std::getenv("STARPU_SILENT"), nullptr);
}

TEST_F(Guest, OtherThreadsKeepFindingTheirVariables) {
    setenv("STARPU_NCPU", "0", 1);
    setenv("OF_THE_HOST", "yes", 1);
    int misses = 0;
    std::jthread reader([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            misses += std::getenv("OF_THE_HOST") == nullptr ? 1 : 0;
        }
    });
    for (int call = 0; call < 20; ++call) {
        invert(uniform(20, 20).view(), on_cpu(Scalar::float64, 8));
    }
    reader = {};
    EXPECT_EQ(misses, 0);
}

} // namespace
} // namespace tileinv::testing
