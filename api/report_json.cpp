#include "runtime/host_limits.hpp"

#include <nlohmann/json.hpp>

namespace tileinv {

namespace {

using Json = nlohmann::ordered_json;

std::string with_resources(Json json, const Resources& resources) {
    json.update(Json{{"gpus", resources.gpus},
                     {"cpus", resources.cpus},
                     {"ranks", resources.ranks},
                     {"cpu_share", resources.cpu_share},
                     {"tile_width", resources.tile_width},
                     {"gemm", name(resources.gemm)},
                     {"peak_host_bytes", resources.peak_host_bytes},
                     {"peak_gpu_bytes", resources.peak_gpu_bytes},
                     {"scratch_bytes", resources.scratch_bytes},
                     {"scratch_bytes_written", resources.scratch_bytes_written},
                     {"scratch_bytes_read", resources.scratch_bytes_read},
                     {"bytes_to_gpu", resources.bytes_to_gpu},
                     {"bytes_from_gpu", resources.bytes_from_gpu},
                     {"network_bytes", resources.network_bytes},
                     {"expected_seconds", resources.expected_seconds}});
    return json.dump(2, ' ', false, Json::error_handler_t::replace); // file names need not be UTF-8
}

} // namespace

std::string to_json(const Report& report) {
    const Seconds& seconds = report.seconds;
    const Complex sign = report.determinant_sign;
    return with_resources({{"n", report.n},
                           {"count", report.count},
                           {"dtype", name(report.type)},
                           {"axis_order", name(report.layout)},
                           {"structure", name(report.structure)},
                           {"operation", name(report.operation)},
                           {"check_passed", report.passed},
                           {"residual", report.residual},
                           {"error", report.error},
                           {"condition", report.condition},
                           {"log_abs_determinant", report.log_abs_determinant},
                           {"determinant_sign", is_complex(report.type) && !std::isnan(sign.real())
                                                    ? Json::array({sign.real(), sign.imag()})
                                                    : Json(sign.real())},
                           {"warnings", report.warnings},
                           {"notices", report.notices},
                           {"seconds",
                            {{"total", seconds.total},
                             {"start", seconds.start},
                             {"scan", seconds.scan},
                             {"compute", seconds.compute},
                             {"finish", seconds.finish}}},
                           {"tflops", report.tflops},
                           {"resumed_fraction", report.resumed_fraction},
                           {"int8_fraction", report.int8_fraction},
                           {"skipped_fraction", report.skipped_fraction},
                           {"native_fraction", report.native_fraction},
                           {"moduli", report.moduli},
                           {"peak_resident_bytes", peak_resident_memory()}},
                          report);
}

std::string to_json(const Forecast& forecast) {
    return with_resources({{"n", forecast.n},
                           {"dtype", name(forecast.type)},
                           {"tiles", forecast.tiles},
                           {"gpu_group", forecast.gpu_group},
                           {"host_group", forecast.host_group},
                           {"output_bytes", forecast.output_bytes},
                           {"notices", forecast.notices}},
                          forecast);
}

} // namespace tileinv
