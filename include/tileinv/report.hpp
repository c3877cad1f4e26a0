#pragma once

#include <tileinv/options.hpp>

#include <limits>

#pragma GCC visibility push(default)
namespace tileinv {

/// How a job is laid out, and what it moves. docs/command.md describes each field.
struct Resources {
    int gpus = 0; ///< over all ranks
    int cpus = 0;
    int ranks = 1;
    double cpu_share = 0;
    std::int64_t tile_width = 0;
    Gemm gemm = Gemm::native;
    std::uint64_t peak_host_bytes = 0;
    std::uint64_t peak_gpu_bytes = 0;
    std::uint64_t scratch_bytes = 0;
    std::uint64_t scratch_bytes_written = 0;
    std::uint64_t scratch_bytes_read = 0;
    std::uint64_t bytes_to_gpu = 0;
    std::uint64_t bytes_from_gpu = 0;
    std::uint64_t network_bytes = 0;
    double expected_seconds = 0;
};

struct Seconds {
    double total = 0;
    double start = 0;
    double scan = 0;
    double compute = 0;
    double finish = 0;
};

struct Report : Resources {
    std::int64_t n = 0;
    std::int64_t count = 1;        ///< matrices in a stack
    Scalar type = Scalar::float64; ///< of the result
    Layout layout = Layout::column_major;
    Structure structure = Structure::general;
    double residual = 0;
    double error = 0; ///< relative to the result's norm, in its own units
    double condition = 0;
    /// Both are NaN unless one matrix was factored.
    double log_abs_determinant = std::numeric_limits<double>::quiet_NaN();
    std::complex<double> determinant_sign = std::numeric_limits<double>::quiet_NaN();
    bool passed = true;                ///< false only under Options::force
    std::vector<std::string> warnings; ///< about the result
    std::vector<std::string> notices;  ///< about the run, as Options::notice was told

    Seconds seconds;
    double tflops = 0;
    double resumed_fraction = 0;
    double int8_fraction = 0;    ///< of the GPUs' gemm flops, with those that were skipped
    double skipped_fraction = 0; ///< of the same, since their terms were zero
    double native_fraction = 0;  ///< of all the GPUs' flops: those in floating point
    double moduli = 0;           ///< of the mean INT8 flop
    Operation operation = Operation::invert;
};

/// What a job would need, without running it.
struct Forecast : Resources {
    std::int64_t n = 0;
    Scalar type = Scalar::float64; ///< of the arithmetic
    std::int64_t tiles = 0;
    std::int64_t gpu_group = 0;  ///< tiles that stay on a GPU while panels stream past
    std::int64_t host_group = 0; ///< likewise in host memory
    std::uint64_t output_bytes = 0;
    std::vector<std::string> notices;
};

std::string to_json(const Report& report);
std::string to_json(const Forecast& forecast);

const char* name(Scalar type);
const char* name(Layout layout);
const char* name(Structure structure);
const char* name(Gemm gemm);
const char* name(Operation operation);

} // namespace tileinv
#pragma GCC visibility pop
