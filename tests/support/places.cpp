#include "support/places.hpp"

#include "runtime/planner/fit.hpp"

namespace tileinv::testing {

namespace {

bool is_real_gpu(Place place) { return place >= Place::gpu; }

} // namespace

std::string OnEachPlace::name_of(const ::testing::TestParamInfo<Place>& info) {
    return std::array{"Cpu", "StandIn", "ThreeStandIns", "CpuBesideStandIn", "Gpu", "GpuInt8", "CpuBesideGpu"}
        .at(static_cast<std::size_t>(info.param));
}

void OnEachPlace::SetUp() {
    InFolder::SetUp();
    engine_ = Engine::shared();
    constexpr Index memory = Index{1} << 30;
    if (is_real_gpu(GetParam())) {
        TILEINV_NEEDS_GPU();
    } else if (GetParam() != Place::cpu) {
        stand_ins_.emplace(
            Accelerators{make_stand_in(memory), make_stand_in(memory, 2e12), make_stand_in(memory)});
    }
}

Options OnEachPlace::options(Index height, Index width, Scalar type) {
    Options options = on_cpu(type, width);
    const Place place = GetParam();
    if (place == Place::cpu) {
        return options;
    }
    options.gpus = place == Place::three_stand_ins ? 3 : 1;
    options.cpu_share = place == Place::cpu_beside_stand_in || place == Place::cpu_beside_gpu ? 0.3 : 0;
    options.gemm = place == Place::gpu_int8 ? Gemm::int8 : Gemm::native;
    Gpu gpu = Engine::shared()->accelerators().at(0)->survey(type, Index{1} << 30);
    gpu.memory = Index{1} << 40;
    const Machine roomy{.host_memory = gpu.memory, .gpus = {gpu}};
    const Workload five_tiles{.shape = {{{height, 5 * width}}, type}};
    options.gpu_memory =
        fit(five_tiles, roomy, {.width = width, .gemm = options.gemm}).value_or(Plan{}).gpus.at(0).bytes +
        height * height / 16;
    return options;
}

} // namespace tileinv::testing
