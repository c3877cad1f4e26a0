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

/// The operations that only read A, which may use its array.
Report bench_reading(const Arguments& arguments, Operation operation, const Array& a) {
    Options options = arguments.options;
    options.overwrite_a = true;
    const Index n = order_of(options, arguments.size);
    const Size size = operation == Operation::invert
                          ? inverse_size(options, n)
                          : Size{n, operation == Operation::solve ? arguments.columns : 1};
    const Array x(size[0], size[1], arguments.type);
    const auto fill_a = [&] { a.fill(arguments.kind, arguments.seed, options); };
    const auto fill_x = [&] { x.fill(Kind::uniform, arguments.seed + 1, options); };
    if (arguments.kept) {
        if (operation != Operation::solve && operation != Operation::invert) {
            fail<InputError>("--kept is for --operation solve or invert");
        }
        fill_a();
        const Factorization factors = factor(a.view, for_whole_inverse(options));
        return median_of(arguments, fill_x, [&] {
            return operation == Operation::solve ? factors.solve(x.view, x.view, options)
                                                 : factors.invert(x.view, options);
        });
    }
    return median_of(
        arguments, [&] { fill_a(), fill_x(); },
        [&] {
            switch (operation) {
            case Operation::solve: return solve(a.view, x.view, x.view, options);
            case Operation::factor: return factor(a.view, options).report();
            case Operation::logdet: return logdet(a.view, options);
            case Operation::cholesky: return cholesky(a.view, a.view, options);
            default: return invert(a.view, x.view, options);
            }
        });
}

} // namespace

Report bench(const Arguments& arguments) {
    const Options& options = arguments.options;
    const Index n = arguments.size;
    require_size(n);

    const bool is_stack = arguments.operation.ends_with("stack");
    const Index count = is_stack ? std::min(arguments.count, largest_size * largest_size / n / n) : 1;
    const Array a(n, n * count, arguments.type);
    const Operation operation = operation_named(arguments.operation).value_or(Operation::invert);
    const bool is_part = options.subset || asks_for_part(options);
    if (operation != Operation::multiply && !is_stack &&
        (operation != Operation::invert || is_part || arguments.kept)) {
        return bench_reading(arguments, operation, a);
    }
    const auto fill_a = [&] { a.fill(count > 1 ? Kind::uniform : arguments.kind, arguments.seed, options); };
    if (arguments.operation == "invert") {
        return median_of(arguments, fill_a, [&] { return invert(a.view, options); });
    }
    MatrixView first = a.view;
    first.columns = n;
    if (arguments.operation == "stack") {
        return median_of(arguments, fill_a, [&] { return invert_batch(first, count, n * n, options); });
    }
    if (is_stack) {
        fill_a();
        const Array b(n, arguments.columns * count, arguments.type);
        MatrixView first_b = b.view;
        first_b.columns = arguments.columns;
        return median_of(
            arguments, [&] { b.fill(Kind::uniform, arguments.seed + 1, options); },
            [&] { return solve_batch(first, count, n * n, first_b, n * arguments.columns, options); });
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
