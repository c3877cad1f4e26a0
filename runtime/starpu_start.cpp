#include "runtime/starpu_start.hpp"

#include "runtime/starpu_environment.hpp"
#include "tiles/headroom.hpp"
#include "tiles/text.hpp"

#include <dlfcn.h>
#include <starpu.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace tileinv {

namespace {

namespace fs = std::filesystem;

/// The devices that StarPU will count, though it is to use none. A system's StarPU may have been built for
/// them.
struct Devices {
    Index cuda = 0;
    Index opencl = 0;
};

/// A run that is killed while StarPU starts leaves its folder. No start takes this long.
void remove_abandoned(const fs::path& pattern) {
    constexpr std::chrono::minutes longest_start{10};
    const std::string prefix = pattern.string().substr(0, pattern.string().rfind('-') + 1);
    std::error_code error;
    for (fs::directory_iterator entry(pattern.parent_path(), error); entry != fs::directory_iterator();
         entry.increment(error)) {
        const std::string& path = entry->path().native();
        struct stat status {};
        if (path.size() == pattern.native().size() && path.starts_with(prefix) &&
            lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid() &&
            std::chrono::system_clock::from_time_t(status.st_mtime) + longest_start <
                std::chrono::system_clock::now()) {
            fs::remove_all(path, error);
        }
    }
}

/// Without a bus model that matches the machine, StarPU measures one, and resets every GPU to do so. The plan
/// places all data, so any model will do: this one matches the synthetic topology that StarPU is shown.
class BusModel {
public:
    static constexpr const char* host_name = "tileinv";

    BusModel(int cores, Devices devices) {
        std::error_code error;
        std::string pattern = fs::temp_directory_path(error) / "tileinv-starpu-bus-XXXXXX";
        static std::once_flag swept;
        std::call_once(swept, remove_abandoned, pattern);
        if (error || mkdtemp(pattern.data()) == nullptr) {
            fail<ResourceError>("could not create a temporary folder: point TMPDIR at a writable one");
        }
        folder_ = pattern;
        fs::create_directory(folder_ / "bus", error);
        std::string affinity = "# GPU\tNUMA0\t\n";
        std::string row;
        const Index gpus = devices.cuda + devices.opencl;
        for (Index gpu = 0; gpu < gpus; ++gpu) {
            affinity += fmt::format("{}\t0\t\n", gpu < devices.cuda ? gpu : gpu - devices.cuda);
            row += "1\t";
        }
        std::string matrix;
        for (Index node = 0; node <= gpus; ++node) {
            matrix += row + "1\t\n";
        }
        std::array<Index, STARPU_NRAM> counts{cores};
        counts[STARPU_CPU_RAM] = 1;
        counts[STARPU_CUDA_RAM] = devices.cuda;
        counts[STARPU_OPENCL_RAM] = devices.opencl;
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

Index cuda_devices() {
#ifdef STARPU_USE_CUDA
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? std::min(count, STARPU_MAXCUDADEVS) : 0;
#else
    return 0;
#endif
}

Index opencl_devices() {
    Index count = 0;
#ifdef STARPU_USE_OPENCL
    // StarPU is linked with OpenCL, and we are not.
    auto* const list_platforms =
        reinterpret_cast<decltype(&clGetPlatformIDs)>(dlsym(RTLD_DEFAULT, "clGetPlatformIDs"));
    auto* const list_devices =
        reinterpret_cast<decltype(&clGetDeviceIDs)>(dlsym(RTLD_DEFAULT, "clGetDeviceIDs"));
    std::array<cl_platform_id, 4> platforms{}; // StarPU looks at no more
    if (list_platforms != nullptr && list_devices != nullptr) {
        list_platforms(platforms.size(), platforms.data(), nullptr);
    }
    for (cl_platform_id platform : platforms) {
        cl_uint own = 0;
        if (platform != nullptr && list_devices(platform, CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR, 0,
                                                nullptr, &own) == CL_SUCCESS) {
            count = std::min<Index>(count + own, STARPU_MAXOPENCLDEVS);
        }
    }
#endif
    return count;
}

} // namespace

void start_starpu(int workers) {
    if (starpu_is_initialized() != 0) {
        fail<InputError>("this program has started StarPU itself: shut it down before calling tileinv");
    }
    const BusModel bus(workers, {cuda_devices(), opencl_devices()});
    const StarpuEnvironment environment({
        fmt::format("HWLOC_SYNTHETIC=pack:1 core:{} pu:1", workers),
        fmt::format("STARPU_PERF_MODEL_DIR={}", bus.folder()),
        fmt::format("STARPU_HOME={}", bus.folder()),
        fmt::format("STARPU_HOSTNAME={}", BusModel::host_name),
        "STARPU_SILENT=1",
        "STARPU_WORKERS_NOBIND=1",
        "STARPU_WORKERS_GETBIND=0",
        "STARPU_ENABLE_CUDA_GPU_GPU_DIRECT=0",
    });
    starpu_conf configuration{};
    starpu_conf_init(&configuration);
    starpu_conf_noworker(&configuration);
    configuration.sched_policy_name = "prio";
    configuration.catch_signals = 0;
    configuration.ncpus = workers;
    const auto room = room_for_threads(workers);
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
