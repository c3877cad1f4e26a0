#include "runtime/cuda_rates.hpp"

#include "codelets/cuda/cuda_blas.hpp"
#include "codelets/cuda/int8_gemm.hpp"
#include "tiles/buffer.hpp"
#include "tiles/checksum.hpp"
#include "tiles/generated.hpp"
#include "tiles/stopwatch.hpp"
#include "tiles/text.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

namespace tileinv::cuda {

namespace {

/// The best of three runs, after one that loads the kernels.
double seconds_for(Stream& stream, const std::function<void()>& work) {
    double best = INFINITY;
    for (int run = 0; run < 4; ++run) {
        const Stopwatch watch;
        work();
        stream.wait();
        best = run == 0 ? best : std::min(best, watch.seconds());
    }
    return best;
}

Gpu measure(Scalar type, Index n) {
    CudaBlas blas(cudaStreamPerThread);
    Stream& stream = blas.stream();
    const Buffer host(n, n, type);
    const Index bytes = host.block().bytes();
    GeneratedMatrix({.rows = n, .columns = n, .type = type}, Kind::uniform, 0).read(0, 0, host.block(), 1);
    const DeviceMemory memory = allocate(3 * bytes);
    const Block a = Block::packed(memory.get(), n, n, type);
    const Block c = Block::packed(memory.get() + bytes, n, n, type);
    const auto size = static_cast<double>(bytes);

    Gpu gpu;
    // Where the system refuses to pin, the link only measures slower.
    const bool is_pinned = cudaHostRegister(host.data(), bytes, cudaHostRegisterDefault) == cudaSuccess;
    const Owned<std::byte*, cudaHostUnregister> pinned(is_pinned ? host.data() : nullptr);
    cudaGetLastError();
    gpu.link_bytes =
        size / seconds_for(stream, [&] {
            check(cudaMemcpyAsync(a.data, host.data(), bytes, cudaMemcpyDefault, stream), "copy");
        });
    constexpr double sustained = 0.9; // of a short burst, once the card throttles
    gpu.rates.flops = sustained * product_flops(n, n, n) * flop_weight(type) /
                      seconds_for(stream, [&] { blas.gemm(1, Op::none, a, Op::none, a, 0, c); });

    // The bytes of `a` serve as residues.
    constexpr int repeats = 8;
    const Index depth = n * size_of(type);
    gpu.rates.fused_int8 = has_fused_product();
    const ResidueProduct product{{n, n, depth},        Scalar::float64, Scheme::plain, 1,
                                 gpu.rates.fused_int8, a.data,          a.data,        c.data};
    try {
        gpu.rates.int8_ops = sustained * repeats * product_flops(n, n, depth) / seconds_for(stream, [&] {
                                 for (int run = 0; run < repeats; ++run) {
                                     multiply_residues(stream, product);
                                 }
                             });
    } catch (const ResourceError&) {
        gpu.rates.int8_ops = 0;
    }
    return gpu;
}

std::filesystem::path cache_file() {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    if (cache != nullptr && *cache != 0) {
        return std::filesystem::path(cache) / "tileinv/gpu-rates.json";
    }
    return home != nullptr ? std::filesystem::path(home) / ".cache/tileinv/gpu-rates.json" : "";
}

cudaDeviceProp current_properties() {
    int device = 0;
    cudaDeviceProp properties{};
    check(cudaGetDevice(&device), "name itself");
    check(cudaGetDeviceProperties(&properties, device), "describe itself");
    return properties;
}

} // namespace

Gpu rates_of_current_device(Scalar type, Index budget) {
    const cudaDeviceProp card = current_properties();
    const std::string model = fmt::format("{}, {} SMs, {}", card.name, card.multiProcessorCount, name(type));
    // Nodes that share a home folder may have the same model on slower links.
    const std::string link =
        fmt::format("card {:016x}, link bytes", checksum(std::as_bytes(std::span(card.uuid.bytes)), 0));
    const std::filesystem::path path = cache_file();
    Gpu gpu = measure(type, budget >= Index{512} << 20 ? 2048 : 512);
    // A damaged or unwritable cache only loses the earlier measurements.
    nlohmann::json cache = nlohmann::json::parse(std::ifstream(path), nullptr, false);
    cache = cache.is_object() ? cache : nlohmann::json::object();
    bool improved = false;
    for (const auto& [key, rate] : {std::pair{model + ", flops", &gpu.rates.flops},
                                    {model + ", INT8 ops", &gpu.rates.int8_ops},
                                    {link, &gpu.link_bytes}}) {
        nlohmann::json& best = cache[key];
        if (!best.is_number() || *rate > 1.02 * best.get<double>()) {
            best = *rate;
            improved = true;
        }
        *rate = best.get<double>();
    }
    if (improved) {
        std::error_code ignored;
        std::filesystem::create_directories(path.parent_path(), ignored);
        std::ofstream(path) << cache.dump(1) << '\n';
    }
    constexpr double reachable = 0.8;
    gpu.rates.memory_bytes = reachable * 2e3 * attribute(cudaDevAttrMemoryClockRate) *
                             attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
    return gpu;
}

} // namespace tileinv::cuda
