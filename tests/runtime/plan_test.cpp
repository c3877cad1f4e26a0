#include "algorithms/workloads.hpp"
#include "runtime/eta.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/schedule.hpp"
#include "support/dense.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <random>

namespace tileinv::testing {
namespace {

constexpr Index gib = Index{1} << 30;

Machine h100(Index gpu_memory, Index host_memory, int gpus = 1) {
    const Gpu gpu{gpu_memory, {54e12, 1250e12, 2.7e12}, 54e9};
    return {.cpus = 16, .cpu_flops = 35e9, .host_memory = host_memory, .gpus = std::vector(gpus, gpu)};
}

class Planning : public ::testing::Test {
protected:
    Workload inverting(Index n, Scalar type, Structure structure) {
        return inversion(n, type, {Method::of(structure), &pivots}, scaling, places, 1);
    }
    Workload general(Index n) { return inverting(n, Scalar::float64, Structure::general); }

    Pivots pivots;
    Scaling scaling;
    ColumnPlaces places{pivots};
};

// Simulating walks the real schedule, which throws if it ever needs more slots than the plan has.
TEST_F(Planning, EveryPlanFitsItsBudgetsAndCanBeScheduled) {
    std::mt19937_64 random(2027); // NOLINT(cert-*): seeded on purpose
    const auto between = [&](double low, double high) {
        return static_cast<Index>(
            std::exp(std::uniform_real_distribution(std::log(low), std::log(high))(random)));
    };
    int planned = 0;
    for (int trial = 0; trial < 160; ++trial) {
        const Index n = between(1, 300'000);
        const Scalar type = all_types.at(random() % 4);
        const Structure structure = random() % 2 == 0 ? Structure::general : Structure::positive_definite;
        const RightSides b{.columns = between(1, 2.0 * static_cast<double>(n))};
        const Start start{Method::of(structure), trial % 16 < 8 ? &pivots : nullptr};
        const bool in_place = trial % 8 == 1;
        Workload workload =
            trial % 4 == 0   ? solution(n, type, start, scaling, b)
            : trial % 4 == 1 ? multiplication(between(1, 1e5), n, b.columns, type, in_place)
            : trial % 8 == 2
                ? lower_inversion(n, type, {Method::of(Structure::positive_definite), start.pivots}, scaling)
                : inverting(n, type, structure);
        workload.homes.assign(in_place ? 3 : 0, Workload::Home::in_place);
        workload.checkpoint = random() % 4 == 0 && !in_place;
        const auto bytes = static_cast<double>(workload.shape.bytes());
        Machine machine = h100(0, between(bytes / 12 + 1e4, 3 * bytes + 1e6), static_cast<int>(random() % 4));
        machine.ranks = in_place ? 1 : static_cast<int>(between(1, 6));
        for (Gpu& gpu : machine.gpus) {
            gpu.memory = between(bytes / 8 + 2e8, bytes + 2e9);
        }
        Choices choices{.cpu_share = random() % 3 == 0 ? std::optional(0.2) : std::nullopt,
                        .gemm = static_cast<Gemm>(random() % 3)};
        if (random() % 2 == 0 || (machine.gpus.empty() && n > 20'000)) {
            choices.width = workload.shape.widest() / between(1, 60) + 1;
        }
        SCOPED_TRACE(trial);
        try {
            const Plan plan = make_plan(workload, machine, choices);
            EXPECT_LE(plan.host_bytes, machine.host_memory);
            for (std::size_t gpu = 0; gpu < plan.gpus.size(); ++gpu) {
                EXPECT_LE(plan.gpus[gpu].bytes, machine.gpus[gpu].memory);
            }
            const double flops = simulate(workload, machine, plan).totals.flops * flop_weight(type);
            // A solve's probes weigh on the smallest jobs.
            EXPECT_NEAR(flops, workload.flops, 0.1 * workload.flops + 80 * static_cast<double>(n * n));
            ++planned;
        } catch (const ResourceError& error) {
            EXPECT_THAT(error.what(), ::testing::HasSubstr("the smallest budget that works"));
        }
    }
    EXPECT_GT(planned, 110);
}

TEST_F(Planning, ARefusalNamesTheSmallestBudgetThatWorks) {
    for (const bool on_gpu : {true, false}) {
        const auto plan_with = [&](Index mib) {
            make_plan(general(30'000), on_gpu ? h100(mib << 20, 64 * gib) : h100(8 * gib, mib << 20), {});
        };
        const std::string message = message_of<ResourceError>([&] { plan_with(1); });
        const Index smallest = std::stoll(message.substr(message.find("-memory ") + 8));
        EXPECT_NO_THROW(plan_with(smallest));
        EXPECT_THROW(plan_with(smallest - 1), ResourceError);
    }
}

TEST_F(Planning, ScratchTrafficMeetsItsBounds) {
    for (const auto& [n, host_memory, gpus] : {std::array<Index, 3>{40'000, 6 * gib, 1},
                                               {200'000, 120 * gib, 1},
                                               {200'000, 30 * gib, 2},
                                               {12'000, 115'200'000, 0},
                                               {50'000, 15 * gib, 0}}) {
        const Machine machine = h100(n < 100'000 ? 4 * gib : 76 * gib, host_memory, static_cast<int>(gpus));
        const Totals totals = simulate(general(n), machine, make_plan(general(n), machine, {})).totals;
        const Index bytes = 8 * n * n;
        EXPECT_EQ(totals.scratch_written, bytes);
        EXPECT_LE(totals.scratch_read, bytes * ceil_div(3 * bytes, 2 * host_memory)) << n;
    }
}

TEST_F(Planning, ATileIsLoadedBackOnlyAfterItsSpill) {
    struct Watcher final : Executor {
        std::map<Index, Token> spilled;
        int loads = 0;

        void submit(Task task) override {
            if (task.scratch && task.lane == Lane::write) {
                spilled[task.tile] = std::ranges::find(task.uses, true, &Use::writes)->token;
            } else if (task.scratch) {
                EXPECT_EQ(std::ranges::count(task.uses, spilled.at(task.tile), &Use::token), 1);
                ++loads;
            }
        }
        Totals finish() override { return {}; }
    } watcher;
    const Workload workload = general(40'000);
    const Plan plan = make_plan(workload, h100(4 * gib, 6 * gib), {});
    const Tiling tiling(workload.shape, plan.width);
    submit_sweeps(workload.sweeps(tiling), {}, {plan, tiling, watcher, nullptr, [](int) { return false; }});
    EXPECT_GT(watcher.loads, tiling.count());
}

TEST_F(Planning, TheCpuJoinsOnlyAWeakCard) {
    Machine machine = h100(20 * gib, 100 * gib);
    EXPECT_EQ(std::ranges::count(make_plan(general(60'000), machine, {}).owners, host), 0);
    machine.gpus[0].rates = {.flops = 0.6e12, .memory_bytes = 0.8e12};
    EXPECT_GT(std::ranges::count(make_plan(general(60'000), machine, {}).owners, host), 0);
}

TEST_F(Planning, PanelsTravelOnceWhenAllTilesHaveTheirPlaces) {
    Machine machine = h100(70 * gib, 1000 * gib, 2);
    machine.ranks = 3;
    const Workload workload = general(120'000);
    const Totals totals = simulate(workload, machine, make_plan(workload, machine, {.width = 2000})).totals;
    constexpr Index bytes = 8 * Index{120'000} * 120'000;
    EXPECT_EQ(totals.of(Lane::send), 2 * bytes);
    EXPECT_EQ(totals.of(Lane::upload), 6 * bytes);
}

TEST_F(Planning, FewCoresPinMemoryInsteadOfStagingIt) {
    Machine machine = h100(70 * gib, 100 * gib);
    Workload workload = general(100'000);
    workload.homes = {Workload::Home::in_place};
    EXPECT_GT(make_plan(workload, machine, {}).staging_threads, 0);
    machine.cpus = 2;
    EXPECT_EQ(make_plan(workload, machine, {}).staging_threads, 0);
}

TEST_F(Planning, TheScanHidesBehindAGpuThatHoldsMostTiles) {
    Workload workload = general(100'000);
    workload.homes = {Workload::Home::in_place};
    EXPECT_GT(make_plan(workload, h100(77 * gib, 100 * gib), {}).late_scan_threads, 0);
    EXPECT_EQ(make_plan(workload, h100(16 * gib, 100 * gib), {}).late_scan_threads, 0);
}

TEST(Eta, StartsFromThePlanAndFollowsASlowerRun) {
    const Simulation planned{.compute_seconds = 100, .tail_seconds = 5};
    EXPECT_EQ(seconds_left(planned, 0, 0), 105);
    EXPECT_EQ(seconds_left(planned, 0.5, 50), 55);
    EXPECT_NEAR(seconds_left(planned, 0.8, 160), 45, 4);
    EXPECT_EQ(seconds_left(planned, 1, 510), 5);
}

TEST_F(Planning, CholeskyMovesOnlyTheLowerPart) {
    const Machine machine = h100(70 * gib, 100 * gib);
    const Workload workload = inverting(40'000, Scalar::float64, Structure::positive_definite);
    const Totals totals = simulate(workload, machine, make_plan(workload, machine, {.width = 1000})).totals;
    EXPECT_EQ(totals.of(Lane::upload), 8 * Index{40'000} * 41'000 / 2);
    EXPECT_EQ(totals.of(Lane::download), totals.of(Lane::upload));
}

using Allocation = InFolder;

TEST_F(Allocation, MemoryIsTheTightestOfNodeCgroupAndSlurm) {
    const auto write = [](const std::filesystem::path& path, const char* text) {
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << text;
    };
    unsetenv("SLURM_MEM_PER_NODE");
    unsetenv("SLURM_MEM_PER_CPU");
    write("proc/meminfo", "MemTotal: 9000000 kB\nMemAvailable: 8000000 kB\n");
    EXPECT_EQ(available_memory("."), Index{8'000'000} * 1024);
    write("sys/devices/system/node/node0/cpulist", "0-71\n");
    write("sys/devices/system/node/node0/meminfo",
          "Node 0 MemTotal: 8000000 kB\nNode 0 MemFree: 5000000 kB\n");
    write("sys/devices/system/node/node1/cpulist", "\n");
    write("sys/devices/system/node/node1/meminfo",
          "Node 1 MemTotal: 1000000 kB\nNode 1 MemFree: 900000 kB\n");
    EXPECT_EQ(available_memory("."), Index{7'100'000} * 1024);
    write("proc/self/cgroup", "0::/job/step\n");
    write("sys/fs/cgroup/job/step/memory.max", "max\n");
    write("sys/fs/cgroup/job/memory.max", "5000000000\n");
    write("sys/fs/cgroup/job/memory.stat", "anon 1000000000\nfile 3000000000\nshmem 500000000\n");
    EXPECT_EQ(available_memory("."), 3'500'000'000);
    write("sys/fs/cgroup/job/memory.high", "4000000000\n");
    EXPECT_EQ(available_memory("."), 2'500'000'000);
    write("proc/self/cgroup", "4:memory:/old\n");
    write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "2000000000\n");
    EXPECT_EQ(available_memory("."), 2'000'000'000);
    setenv("SLURM_MEM_PER_NODE", "1024", 1);
    EXPECT_EQ(available_memory("."), gib);
    unsetenv("SLURM_MEM_PER_NODE");
}

} // namespace
} // namespace tileinv::testing
