// The public functions on the caller's memory.
#include <tileinv/tileinv.hpp>

#include "algorithms/operations.hpp"
#include "tiles/adapters.hpp"
#include "tiles/generated.hpp"
#include "tiles/text.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tileinv {

namespace {

/// Requeuing no waiters only makes the kernel read the word, and say if it cannot. Asking CUDA would start
/// its driver.
bool host_can_read(const void* address) {
    const std::uintptr_t word = reinterpret_cast<std::uintptr_t>(address) / 4 * 4;
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0) >= 0 || errno != EFAULT;
}

Block stored_block(const ConstMatrixView& view) {
    require_size(view.rows);
    require_size(view.columns);
    const bool by_rows = view.layout == Layout::row_major;
    // NOLINTNEXTLINE(*-const-cast): only a MatrixView's block is written
    const Block block{static_cast<std::byte*>(const_cast<void*>(view.data)),
                      by_rows ? view.columns : view.rows, by_rows ? view.rows : view.columns,
                      view.leading_dimension, view.type};
    if (block.stride < block.rows || !std::in_range<int>(block.stride)) {
        fail<InputError>("the leading dimension must be at least {} and under 2^31, not {}", block.rows,
                         block.stride);
    }
    if (!host_can_read(view.data)) {
        fail<InputError>(
            "the matrix is not in host memory: its pointer is null, invalid or a GPU's. Copy it to the host");
    }
    return block;
}

void require_square(const ConstMatrixView& view) {
    if (view.rows != view.columns) {
        fail<InputError>("the matrix is {} x {}, not square", view.rows, view.columns);
    }
}

/// A view, with a name for messages.
struct Viewed : MemoryMatrix {
    Viewed(const ConstMatrixView& view, const char* name) : MemoryMatrix(stored_block(view), view.layout) {
        label = name;
    }
};

void require_shape(const char* name, const ConstMatrixView& view, Index rows, Index columns) {
    if (view.rows != rows || view.columns != columns) {
        fail<InputError>("{} is {} x {}, but must be {} x {}", name, view.rows, view.columns, rows, columns);
    }
}

/// Blocks of one array that share its stride can interleave without overlapping.
bool overlap(Block a, Block b) {
    if (std::less()(b.data, a.data)) {
        std::swap(a, b);
    }
    const auto gap = static_cast<Index>(reinterpret_cast<std::uintptr_t>(b.data) -
                                        reinterpret_cast<std::uintptr_t>(a.data));
    const Index pitch = a.stride * size_of(a.type);
    const bool interleaved = pitch == b.stride * size_of(b.type) && gap % pitch >= a.column_bytes() &&
                             gap % pitch + b.column_bytes() <= pitch;
    return gap < a.extent_bytes() && !interleaved;
}

} // namespace

Runtime::Runtime(const Options& options) {
    const std::shared_ptr<Engine> engine = Engine::shared();
    const int cpus = Job(options).threads;
    const auto turn = engine->take_turn();
    Accelerators gpus = options.gpus == 0 ? Accelerators{} : engine->accelerators();
    require_gpus(options, std::ssize(gpus));
    gpus.resize(options.gpus.value_or(gpus.size()));
    for (const auto& gpu : gpus) {
        gpu->survey(Scalar::float64, static_cast<Index>(options.gpu_memory.value_or(Index{1} << 60)));
    }
    engine->start(cpus, gpus);
    engine_ = engine;
}

Report invert(const MatrixView& matrix, const Options& options) {
    Job job(options);
    require_square(matrix);
    Viewed a(matrix, "the matrix");
    return invert(job, a, {.matrix = &a, .after_verdict = true});
}

Report invert(const ConstMatrixView& matrix, const MatrixView& inverse, const Options& options) {
    Job job(options);
    require_square(matrix);
    require_shape("the inverse", inverse, matrix.rows, matrix.rows);
    Viewed a(matrix, "the matrix");
    Viewed x(inverse, "the matrix");
    if (overlap(a.block(), x.block())) {
        fail<InputError>("the inverse overlaps the matrix: give it an array of its own, or invert in place");
    }
    const InLayout original(a, x.layout);
    if (x.type != a.type || x.type != job.arithmetic(is_complex(a.type)) || options.checkpoint) {
        return invert(job, *original, {&x});
    }
    (*original).read(0, 0, x.block(), job.threads);
    return invert(job, x, {.matrix = &x, .after_verdict = true}, &*original);
}

Report detail::invert_rows(Scalar type, const std::vector<const void*>& input,
                           const std::vector<void*>& output, const Options& options) {
    Job job(options);
    require_size(std::ssize(input));
    std::vector<void*> lines(input.size());
    std::ranges::transform(input, lines.begin(), [](const void* row) {
        return const_cast<void*>(row);
    }); // NOLINT(*-const-cast): only read
    RowsMatrix x(type, output);
    return invert(job, RowsMatrix(type, lines), {.matrix = &x, .after_verdict = true});
}

Report invert_columns(Job& job, Scalar type, Index n, const SupplyColumns<void>& supply,
                      const ReceiveColumn<void>& receive) {
    require_size(n);
    CallbackMatrix matrix(type, n, supply, receive);
    return invert(job, matrix, {&matrix});
}

Report detail::invert_columns(Scalar type, std::int64_t n, const SupplyColumns<void>& supply,
                              const ReceiveColumn<void>& receive, const Options& options) {
    Job job(options);
    return tileinv::invert_columns(job, type, n, supply, receive);
}

Report invert_batch(const MatrixView& first, std::int64_t count, std::int64_t stride,
                    const Options& options) {
    Job job(options);
    require_square(first);
    const Block block = stored_block(first);
    if (count < 1 || (count > 1 && stride < block.extent_bytes() / size_of(block.type))) {
        fail<InputError>(
            "a batch needs at least one member, and a stride of at least {} so that they do not overlap",
            block.extent_bytes() / size_of(block.type));
    }
    BatchMatrix batch(block, first.layout, count, stride);
    return invert_stack(job, batch, {&batch});
}

Report solve(const ConstMatrixView& a, const ConstMatrixView& b, const MatrixView& x,
             const Options& options) {
    Job job(options);
    require_square(a);
    require_shape("B", b, a.rows, b.columns);
    require_shape("X", x, a.rows, b.columns);
    Viewed matrix(a, "A");
    Viewed right(b, "B");
    Viewed solution(x, "X");
    return solve(job, matrix, right, {.matrix = &solution, .after_verdict = true});
}

Report multiply(const ConstMatrixView& a, const ConstMatrixView& b, const MatrixView& c,
                const Options& options) {
    Job job(options);
    require_shape("B", b, a.columns, b.columns);
    require_shape("C", c, a.rows, b.columns);
    Viewed left(a, "A");
    Viewed right(b, "B");
    Viewed product(c, "C");
    if (overlap(product.block(), left.block()) || overlap(product.block(), right.block())) {
        fail<InputError>("C overlaps A or B: give the product an array of its own");
    }
    return multiply(job, left, right, {&product});
}

void generate(const MatrixView& matrix, Kind kind, std::uint64_t seed, const Options& options) {
    const Viewed target(matrix, "the matrix");
    GeneratedMatrix(target, kind, seed).read(0, 0, target.block(), Job(options).threads);
}

void generate(const MatrixView& matrix, Structure kind, std::uint64_t seed, const Options& options) {
    generate(matrix, random_kind(kind), seed, options);
}

Forecast plan(std::int64_t n, Scalar type, const Options& options, int ranks) {
    Job job(options);
    require_size(n);
    return forecast(job, {.rows = n, .columns = n, .type = type}, std::nullopt, ranks);
}

} // namespace tileinv
