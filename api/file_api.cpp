// The public functions on files.
#include "api/shared_jobs.hpp"
#include "io/location.hpp"
#include "tiles/generated.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <tileinv/tileinv.hpp>

namespace tileinv {

Report invert_file(const std::string& a, const std::string& x, const Options& options) {
    return run_on_files(Operation::invert, {a, x}, options);
}

Report solve_file(const std::string& a, const std::string& b, const std::string& x, const Options& options) {
    return run_on_files(Operation::solve, {a, b, x}, options);
}

Report multiply_file(const std::string& a, const std::string& b, const std::string& c,
                     const Options& options) {
    return run_on_files(Operation::multiply, {a, b, c}, options);
}

Report factor_file(const std::string& a, const std::string& factors, const Options& options) {
    return run_on_files(Operation::factor, {a, factors}, options);
}

Report logdet_file(const std::string& a, const Options& options) {
    return run_on_files(Operation::logdet, {a}, options);
}

Report cholesky_file(const std::string& a, const std::string& l, const Options& options) {
    return run_on_files(Operation::cholesky, {a, l}, options);
}

Report verify_file(const std::string& a, const std::string& x, const Options& options) {
    return run_on_files(Operation::verify, {a, x}, options);
}

void generate_file(const std::string& a, std::int64_t n, Kind kind, std::uint64_t seed,
                   const Options& options) {
    Job job(options);
    require_size(n);
    const auto file = open_output(a, {n, n, options.output_type.value_or(job.arithmetic(false))}, options);
    OutputFile& output = *file;
    const MatrixInfo info = output;
    require_space(output.needs());
    output.lock();
    output.reserve();
    const Index buffer =
        std::min(256 * parallel_grain, static_cast<Index>(options.host_memory.value_or(Index{1} << 60) / 2));
    copy(GeneratedMatrix(info, kind, seed), output, buffer, job.threads,
         [&](double fraction) { job.progress("generate", fraction); });
    if (const std::string remark = output.publish(nullptr, job.threads); !remark.empty()) {
        job.notify(remark);
    }
}

void generate_file(const std::string& a, std::int64_t n, Structure kind, std::uint64_t seed,
                   const Options& options) {
    generate_file(a, n, random_kind(kind), seed, options);
}

Forecast plan_file(const std::string& a, const Options& options, const PlanRequest& request) {
    Job job(options);
    const auto medium =
        is_in_ram(folder_of(Location(a).file)) ? Workload::Medium::ram_file : Workload::Medium::disk;
    if (is_factors_file(a)) {
        const KeptFactors kept = KeptFactors::open(a);
        return forecast(job, request, kept.matrix, &kept, medium);
    }
    return forecast(job, request, *open_input(a, Wanted::square, options), nullptr, medium);
}

Forecast plan_file(const std::string& a, const Options& options, int ranks) {
    return plan_file(a, options, {.ranks = ranks});
}

Forecast plan(std::int64_t n, Scalar type, const Options& options, const PlanRequest& request) {
    Job job(options);
    require_size(n);
    return forecast(job, request, {.rows = n, .columns = n, .type = type}, nullptr,
                    request.in_memory ? Workload::Medium::memory : Workload::Medium::disk);
}

Forecast plan(std::int64_t n, Scalar type, const Options& options, int ranks) {
    return plan(n, type, options, {.ranks = ranks});
}

} // namespace tileinv
