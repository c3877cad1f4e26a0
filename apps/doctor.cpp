#include "doctor.hpp"

#include "codelets/cpu/openblas.hpp"
#include "io/hdf5/sources.hpp"
#include "io/readers.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/job.hpp"
#include "tiles/buffer.hpp"
#include "tiles/generated.hpp"
#include "tiles/text.hpp"

#include <tileinv/tileinv.hpp>

#include <cblas.h>
#include <starpu.h>

#include <iostream>

namespace tileinv::cli {

namespace {

// Each line is flushed, since the next step may be the one that hangs.
void show(std::string_view topic, const std::string& text) {
    std::cout << fmt::format("{:14}{}", topic, text) << std::endl;
}

std::string listed(const std::vector<std::string>& names) {
    return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

void show_libraries(const Launch& launch) {
    show("tileinv", TILEINV_VERSION);
    std::array<int, 3> starpu{};
    starpu_get_version(&starpu.at(0), &starpu.at(1), &starpu.at(2));
    show("StarPU", fmt::format("{}, with at most {} workers", fmt::join(starpu, "."), STARPU_MAXCPUS));
    constexpr std::array threading{"no threads", "its own threads", "OpenMP"};
    show("BLAS", fmt::format("{}, with {}", TILEINV_OPENBLAS(openblas_get_config)(),
                             threading.at(TILEINV_OPENBLAS(openblas_get_parallel)())));
    show("MPI", launch.describe());
    std::array<unsigned, 3> hdf5{};
    H5get_libversion(&hdf5.at(0), &hdf5.at(1), &hdf5.at(2));
    show("HDF5", fmt::format("{}", fmt::join(hdf5, ".")));
    show("filters", fmt::format("{}; missing: {}", listed(filter_names(true)), listed(filter_names(false))));
    std::vector<std::string> formats{"HDF5", ".npy", "bare binary"};
    std::ranges::copy(optional_formats(), std::back_inserter(formats));
    show("formats", listed(formats));
}

void show_budgets(const Options& options) {
    show("cores", fmt::format("{}{}", Job(options).threads, options.cpus ? ", by --cpus" : ""));
    for (const Limit& limit : cpu_limits()) {
        show("", fmt::format("  {}: {}", limit.source, limit.value));
    }
    show("host memory", format_bytes(host_budget(options)) +
                            (options.host_memory ? ", by --host-memory" : ", after the libraries' share"));
    for (const Limit& limit : memory_limits()) {
        show("", fmt::format("  {}: {}", limit.source, format_bytes(std::max<Index>(limit.value, 0))));
    }
    const fs::path folder = options.scratch.empty() ? fs::current_path() : fs::path(options.scratch);
    show("scratch",
         fmt::format("{} free in {}{}", format_bytes(static_cast<Index>(fs::space(folder).available)),
                     folder.string(), is_in_ram(folder) ? ", which is in memory" : ""));
}

/// Returns the failure, if there is one.
std::exception_ptr try_inversion(const std::string& device, Options options, int gpus) {
    constexpr Index n = 1024;
    options.gpus = gpus;
    options.tile_width = options.tile_width.value_or(n / 4); // several tiles, so that StarPU runs
    try {
        const Buffer a(n, n, Scalar::float64);
        GeneratedMatrix({.rows = n, .columns = n, .type = Scalar::float64}, Kind::uniform, 0)
            .read(0, 0, a.block(), 1);
        const Report report = invert({a.block().column<double>(0), n, n, Layout::column_major}, options);
        show("inversion", fmt::format("passed on {}: n = {}, error {:.1e}", device, n, report.error));
        return nullptr;
    } catch (const Cancelled&) {
        throw;
    } catch (...) {
        show("inversion", fmt::format("FAILED on {}: {}", device, current_error().what()));
        return std::current_exception();
    }
}

} // namespace

void doctor(const Options& options, const Launch& launch) {
    show_libraries(launch);
    show_budgets(options);
    std::string_view topic = "GPUs";
    for (const std::string& line : describe_gpus()) {
        show(std::exchange(topic, ""), line);
    }
    std::exception_ptr first = try_inversion("the CPU", options, 0);
    const std::shared_ptr<Engine> engine = Engine::shared();
    for (const auto& gpu : options.gpus == 0 ? Accelerators{} : engine->accelerators()) {
        engine->use_stand_ins({gpu}); // jobs now see only this one
        const std::exception_ptr failure = try_inversion(gpu->name(), options, 1);
        first = first ? first : failure;
    }
    if (first) {
        std::rethrow_exception(first);
    }
}

} // namespace tileinv::cli
