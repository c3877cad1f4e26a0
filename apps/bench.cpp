#include "bench.hpp"

#include "algorithms/operations.hpp"
#include "runtime/host_limits.hpp"
#include "tiles/buffer.hpp"
#include "tiles/generated.hpp"
#include "tiles/text.hpp"

#include <tileinv/tileinv.hpp>

namespace tileinv::cli {

namespace {

struct Array {
    Buffer buffer;
    MatrixView view;

    Array(Index rows, Index columns, Scalar type)
        : view(static_cast<double*>(nullptr), rows, columns, rows, Layout::column_major) {
        if (rows * columns * size_of(type) > available_memory()) {
            fail<ResourceError>(
                "bench needs {} of host memory for its matrix, and {} is available: use generate and invert",
                format_bytes(rows * columns * size_of(type)), format_bytes(available_memory()));
        }
        buffer = Buffer(rows, columns, type);
        view.data = buffer.data();
        view.type = type;
    }

    void fill(Kind kind, std::uint64_t seed, const Options& options) const {
        const Block block = buffer.block();
        GeneratedMatrix({.rows = block.rows, .columns = block.columns, .type = block.type}, kind, seed)
            .read(0, 0, block, Job(options).threads);
    }
};

/// `prepare` runs before each call, outside the timing.
Report median_of(const Arguments& arguments, const std::function<void()>& prepare,
                 const std::function<Report()>& call) {
    std::optional<Runtime> runtime;
    if (arguments.repeat > 0) {
        runtime.emplace(arguments.options);
        prepare();
        call();
    }
    std::vector<Report> reports;
    for (int run = 0; run < std::max(arguments.repeat, 1); ++run) {
        prepare();
        const Stopwatch watch;
        Report report = call();
        const double seconds = watch.seconds();
        report.tflops *= report.seconds.total / seconds;
        report.seconds.total = seconds;
        reports.push_back(std::move(report));
    }
    std::ranges::sort(reports, {}, [](const Report& report) { return report.seconds.total; });
    return reports[reports.size() / 2];
}

/// solve leaves A as it is, so it works on a copy. If both cannot fit, A is generated as it is read.
Report bench_solve(const Arguments& arguments) {
    const Options& options = arguments.options;
    const Index n = arguments.size;
    const Array b(n, arguments.columns, arguments.type);
    const auto fill_b = [&] { b.fill(Kind::uniform, arguments.seed + 1, options); };
    if (2 * n * n * size_of(arguments.type) < available_memory() / 10 * 9) {
        const Array a(n, n, arguments.type);
        a.fill(arguments.kind, arguments.seed, options);
        return median_of(arguments, fill_b, [&] { return solve(a.view, b.view, b.view, options); });
    }
    options.notice(
        "A and its factors do not both fit in memory, so the time includes generating A three times");
    GeneratedMatrix a({.rows = n, .columns = n, .type = arguments.type}, arguments.kind, arguments.seed);
    MemoryMatrix right(b.buffer.block());
    return median_of(arguments, fill_b, [&] {
        Job job(options);
        return solve(job, a, right, {.matrix = &right, .after_verdict = true});
    });
}

} // namespace

Report bench(const Arguments& arguments) {
    const Options& options = arguments.options;
    const Index n = arguments.size;
    require_size(n);
    if (arguments.operation == "solve") {
        return bench_solve(arguments);
    }
    const Index count =
        arguments.operation == "stack" ? std::min(arguments.count, largest_size * largest_size / n / n) : 1;
    const Array a(n, n * count, arguments.type);
    const auto fill_a = [&] { a.fill(count > 1 ? Kind::uniform : arguments.kind, arguments.seed, options); };
    if (arguments.operation == "invert") {
        return median_of(arguments, fill_a, [&] { return invert(a.view, options); });
    }
    if (arguments.operation == "stack") {
        MatrixView first = a.view;
        first.columns = n;
        return median_of(arguments, fill_a, [&] { return invert_batch(first, count, n * n, options); });
    }
    fill_a();
    const Array b(n, n, arguments.type);
    b.fill(Kind::uniform, arguments.seed + 1, options);
    const Array c(n, n, arguments.type);
    c.fill(Kind::uniform, 0, options);
    return median_of(
        arguments, [] {}, [&] { return multiply(a.view, b.view, c.view, options); });
}

} // namespace tileinv::cli
