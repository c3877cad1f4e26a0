#include "console.hpp"

#include "tiles/text.hpp"

#include <unistd.h>

namespace tileinv::cli {

namespace {

std::string format_seconds(double seconds) {
    if (seconds < 100) {
        return fmt::format("{:.3g} s", seconds);
    }
    return seconds < 6000 ? fmt::format("{:.1f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::string bytes(std::uint64_t count) { return format_bytes(static_cast<Index>(count)); }
std::string counted(Index count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string workers(const Resources& resources) {
    std::string text = resources.gpus == 0 ? counted(Index{resources.cpus} * resources.ranks, "core")
                                           : counted(resources.gpus, "GPU");
    text += resources.gemm == Gemm::int8 ? " (INT8 gemm)" : "";
    text += resources.gpus > 0 && resources.cpu_share > 0
                ? fmt::format(", with {:.0f}% on the CPU", 100 * resources.cpu_share)
                : "";
    return text + (resources.ranks > 1 ? fmt::format(" over {} ranks", resources.ranks) : "");
}

std::string determinant(const Report& report) {
    const std::string text = fmt::format(", log |det| {:.10g}", report.log_abs_determinant);
    const Complex sign = report.determinant_sign;
    if (sign.imag() != 0) {
        return fmt::format("{} (phase {:.6g})", text, std::arg(sign));
    }
    return sign.real() < 0 ? text + " (negative)" : text;
}

const char* verb_for(Operation operation, const Options& options) {
    if (operation != Operation::invert) {
        return operation == Operation::solve ? "solved" : "factored";
    }
    return options.diagonal || options.only_rows || options.only_columns ? "took a part of the inverse of"
                                                                         : "inverted";
}

// A closed log must not fail the job.
void print(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

} // namespace

Console::Console(bool speaks, bool quiet)
    : speaks_(speaks), quiet_(quiet || !speaks), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Console::show(const Progress& progress) {
    const double now = watch_.seconds();
    if (quiet_ || now < (on_terminal_ ? 0.5 : next_line_)) {
        return;
    }
    const std::string left =
        progress.seconds_left < 0 ? "" : ", ETA " + format_seconds(std::ceil(progress.seconds_left));
    if (on_terminal_) {
        constexpr int width = 30;
        print(fmt::format("\r{:8} [{:{}}] {:3.0f}%{}\x1b[K", progress.phase,
                          std::string(static_cast<int>(progress.fraction * width), '#'), width,
                          100 * progress.fraction, left));
        bar_shown_ = true;
    } else {
        print(fmt::format("{}: {:.0f}%{}\n", progress.phase, 100 * progress.fraction, left));
        next_line_ = now + std::clamp(now / 2, 5.0, 600.0);
    }
}

void Console::clear() {
    if (std::exchange(bar_shown_, false)) {
        print("\r\x1b[K");
    }
}

void Console::say(const std::string& text) {
    clear();
    if (!quiet_) {
        print(text + "\n");
    }
}

void Console::warn(const char* kind, const std::string& text) {
    clear();
    if (speaks_) {
        print(fmt::format("tileinv: {}: {}\n", kind, text));
    }
}

int Console::fail(const Error& error) {
    warn("error", error.what());
    return static_cast<int>(error.status());
}

std::string summary(const Arguments& arguments, const Report& report) {
    const Operation operation = report.operation;
    if (operation == Operation::verify) {
        return fmt::format("passed: n = {}, error {:.1e}, residual {:.1e}, condition {:.1e}", report.n,
                           report.error, report.residual, report.condition);
    }
    std::string text = operation == Operation::multiply
                           ? fmt::format("multiplied into {}", name(report.type))
                           : fmt::format("{} {}{} x {} {} {}", verb_for(operation, arguments.options),
                                         report.count > 1 ? fmt::format("{} of ", report.count) : "",
                                         report.n, report.n, name(report.type), name(report.structure));
    text += fmt::format(" in {} ({:.3g} TFLOP/s) on {}\n  error {:.1e}, residual {:.1e}",
                        format_seconds(report.seconds.total), report.tflops, workers(report), report.error,
                        report.residual);
    if (operation != Operation::multiply) {
        text += fmt::format(", condition {:.1e}", report.condition);
        text += std::isnan(report.log_abs_determinant) ? " (the worst)" : determinant(report);
    }
    if (operation == Operation::solve || arguments.options.only_rows || arguments.options.only_columns ||
        operation == Operation::multiply || arguments.options.triangle) {
        text += fmt::format("\n  axis order: A was read as {}", name(report.layout));
    }
    if (report.scratch_bytes_written + report.scratch_bytes_read > 0) {
        text += fmt::format("\n  scratch: {} written, {} read", bytes(report.scratch_bytes_written),
                            bytes(report.scratch_bytes_read));
    }
    return text;
}

std::string summary(const Forecast& forecast) {
    std::string text = fmt::format("matrix         {0} x {0} {1}\n", forecast.n, name(forecast.type));
    text += fmt::format("workers        {}\n", workers(forecast));
    text += fmt::format("tiles          {} of {} columns\n", forecast.tiles, forecast.tile_width);
    text += fmt::format("host memory    {} a rank, in groups of {}\n", bytes(forecast.peak_host_bytes),
                        counted(forecast.host_group, "tile"));
    if (forecast.gpus > 0) {
        text += fmt::format("GPU memory     {} a GPU, in groups of {}\n", bytes(forecast.peak_gpu_bytes),
                            counted(forecast.gpu_group, "tile"));
        text += fmt::format("GPU traffic    {} in, {} out\n", bytes(forecast.bytes_to_gpu),
                            bytes(forecast.bytes_from_gpu));
    }
    text += forecast.scratch_bytes == 0
                ? "scratch        none\n"
                : fmt::format("scratch        {} a rank; {} written, {} read\n",
                              bytes(forecast.scratch_bytes / forecast.ranks),
                              bytes(forecast.scratch_bytes_written), bytes(forecast.scratch_bytes_read));
    if (forecast.ranks > 1) {
        text += fmt::format("network        {}\n", bytes(forecast.network_bytes));
    }
    text += fmt::format("output         {}\n", bytes(forecast.output_bytes));
    return text + fmt::format("expected time  {}\n", format_seconds(forecast.expected_seconds));
}

} // namespace tileinv::cli
