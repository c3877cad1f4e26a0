#include "runtime/starpu_start.hpp"

#include "runtime/accelerator.hpp"
#include "tiles/text.hpp"

#include <starpu.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace tileinv {

namespace {

namespace fs = std::filesystem;

void replace(const StarpuEnvironment::Variables& old, const StarpuEnvironment::Variables& fresh) {
    for (const auto& [name, value] : old) {
        unsetenv(name.c_str());
    }
    for (const auto& [name, value] : fresh) {
        setenv(name.c_str(), value.c_str(), 1);
    }
}

/// Without a bus model that matches the machine, StarPU measures one, and resets every GPU to do so. The plan
/// places all data, so any model will do: this one matches the synthetic topology that StarPU is shown.
class BusModel {
public:
    static constexpr const char* host_name = "tileinv";

    BusModel(int cores, Index gpus) {
        std::error_code error;
        std::string pattern = fs::temp_directory_path(error) / "tileinv-XXXXXX";
        if (error || mkdtemp(pattern.data()) == nullptr) {
            fail<ResourceError>("could not create a temporary folder: point TMPDIR at a writable one");
        }
        folder_ = pattern;
        fs::create_directory(folder_ / "bus", error);
        std::string affinity = "# GPU\tNUMA0\t\n";
        std::string row;
        for (Index gpu = 0; gpu < gpus; ++gpu) {
            affinity += fmt::format("{}\t0\t\n", gpu);
            row += "1\t";
        }
        std::string matrix;
        for (Index node = 0; node <= gpus; ++node) {
            matrix += row + "1\t\n";
        }
        std::array<Index, STARPU_NRAM> counts{cores};
        counts[STARPU_CPU_RAM] = 1;
        counts[STARPU_CUDA_RAM] = gpus;
        const std::map<std::string, std::string> files{
            {"config", fmt::format("{}\n", fmt::join(counts, "\n"))},
            {"affinity", affinity},
            {"latency", matrix},
            {"bandwidth", matrix},
            {"platform.xml", ""},
            {"platform.v4.xml", ""}};
        for (const auto& [ending, text] : files) {
            if (!(std::ofstream(folder_ / "bus" / (host_name + ("." + ending))) << text << std::flush)) {
                fs::remove_all(folder_, error);
                fail<ResourceError>("could not write in {}: point TMPDIR at a folder with room",
                                    folder_.string());
            }
        }
    }
    BusModel(const BusModel&) = delete;
    BusModel& operator=(const BusModel&) = delete;
    ~BusModel() {
        std::error_code ignored;
        fs::remove_all(folder_, ignored);
    }
    std::string folder() const { return folder_; }
    bool was_rejected() const {
        return !fs::is_empty(folder_ / "bus" / (std::string(host_name) + ".platform.xml"));
    }

private:
    fs::path folder_;
};

/// The devices that StarPU will count. A system's StarPU may have been built with CUDA.
Index devices_that_starpu_sees() {
#ifdef STARPU_USE_CUDA
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? std::min(count, STARPU_MAXCUDADEVS) : 0;
#else
    return 0;
#endif
}

} // namespace

StarpuEnvironment::StarpuEnvironment(Variables settings) : ours_(std::move(settings)) {
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const std::string name(text.substr(0, text.find('=')));
        if (name.starts_with("STARPU_") || name.starts_with("HWLOC_")) {
            found_[name] = text.substr(std::min(name.size() + 1, text.size()));
        }
    }
    replace(found_, ours_);
}

StarpuEnvironment::~StarpuEnvironment() { replace(ours_, found_); }

void start_starpu(int workers) {
    if (starpu_is_initialized() != 0) {
        fail<InputError>("this program has started StarPU itself: shut it down before calling tileinv");
    }
    const BusModel bus(workers, devices_that_starpu_sees());
    const StarpuEnvironment environment({
        {"HWLOC_SYNTHETIC", fmt::format("pack:1 core:{} pu:1", workers)},
        {"STARPU_PERF_MODEL_DIR", bus.folder()},
        {"STARPU_HOME", bus.folder()},
        {"STARPU_HOSTNAME", BusModel::host_name},
        {"STARPU_SILENT", "1"},
        {"STARPU_WORKERS_NOBIND", "1"},
        {"STARPU_WORKERS_GETBIND", "0"},
        {"STARPU_ENABLE_CUDA_GPU_GPU_DIRECT", "0"},
    });
    starpu_conf configuration{};
    starpu_conf_init(&configuration);
    starpu_conf_noworker(&configuration);
    configuration.sched_policy_name = "prio";
    configuration.catch_signals = 0;
    configuration.ncpus = workers;
    if (const int status = starpu_init(&configuration); status != 0) {
        fail<ResourceError>("StarPU did not start: {}", std::generic_category().message(-status));
    }
    if (bus.was_rejected()) {
        starpu_shutdown();
        fail<ResourceError>("this StarPU calibrated the bus, which resets the GPUs: use the one from "
                            "scripts/build-starpu.sh");
    }
}

} // namespace tileinv
