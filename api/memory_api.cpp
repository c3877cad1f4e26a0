// The public functions on the caller's memory.
#include <tileinv/tileinv.hpp>

#include "api/shared_jobs.hpp"
#include "api/viewed.hpp"
#include "tiles/adapters.hpp"
#include "tiles/generated.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// A diagonal may also be given a row.
MatrixView as_vector_if(bool is_diagonal, MatrixView view) {
    if (is_diagonal && view.rows == 1) {
        std::swap(view.rows, view.columns);
        view.layout = view.layout == Layout::row_major ? Layout::column_major : Layout::row_major;
    }
    return view;
}

BatchMatrix batch_of(const ConstMatrixView& first, Index count, Index stride, const char* label,
                     const Options& options) {
    const Block block = Viewed(first, "", options).block();
    if (count < 1 || (count > 1 && stride < block.extent_bytes() / size_of(block.type))) {
        fail<InputError>(
            "a batch needs at least one member, and a stride of at least {} so that they do not overlap",
            block.extent_bytes() / size_of(block.type));
    }
    return {block, first.layout, count, stride, label};
}

/// Options::overwrite_a would otherwise destroy B, or the result.
void require_apart(const Viewed& a, const Viewed& other, const Options& options) {
    if (options.overwrite_a && overlap(a.block(), other.block())) {
        fail<InputError>("{} overlaps A, which overwrite_a gives up: give it an array of its own",
                         other.label);
    }
}

} // namespace

Runtime::Runtime(const Options& options) {
    const std::shared_ptr<Engine> engine = Engine::shared();
    const int cpus = Job(options).threads;
    const auto turn = engine->take_turn();
    const Accelerators visible = options.gpus == 0 ? Accelerators{} : engine->accelerators();
    const GpuChoice choice =
        choose_gpus(visible, options.gpus.value_or(visible.size()), Scalar::float64, options);
    choice.require(options, std::ssize(choice.surveys));
    engine->start(cpus, choice.accelerators);
    engine_ = engine;
}

Report invert(const MatrixView& matrix, const Options& options) {
    Job job(options);
    require_square(matrix);
    Viewed a(matrix, "the matrix", options);
    return invert(job, a, {.matrix = &a, .after_verdict = true});
}

Report invert(const ConstMatrixView& matrix, const MatrixView& inverse, const Options& options) {
    Job job(options);
    require_square(matrix);
    Viewed a(matrix, "the matrix", options);
    Viewed x(as_vector_if(options.diagonal, inverse), "the matrix", options);
    const Size wanted = inverse_size(options, order_of(options, a.rows));
    require_shape("the inverse", as_vector_if(options.diagonal, inverse), wanted[0], wanted[1]);
    if (overlap(a.block(), x.block())) {
        fail<InputError>("the inverse overlaps the matrix: give it an array of its own, or invert in place");
    }
    return invert(job, a, {&x});
}

Report detail::invert_rows(Scalar type, const std::vector<const void*>& input,
                           const std::vector<void*>& output, const Options& options) {
    Job job(options);
    require_size(std::ssize(input));
    std::vector<void*> lines(input.size());
    std::ranges::transform(input, lines.begin(), [](const void* row) {
        return const_cast<void*>(row);
    }); // NOLINT(*-const-cast): only read
    RowsMatrix a(type, lines);
    RowsMatrix x(type, output);
    return invert(job, a, {.matrix = &x, .after_verdict = true});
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
    BatchMatrix batch = batch_of(first, count, stride, "the batch", options);
    return invert_stack(job, batch, {&batch});
}

Report solve_batch(const ConstMatrixView& first_a, std::int64_t count, std::int64_t stride_a,
                   const MatrixView& first_b, std::int64_t stride_b, const Options& options) {
    Job job(options);
    require_square(first_a);
    require_shape("B", first_b, first_a.rows, first_b.columns);
    BatchMatrix a = batch_of(first_a, count, stride_a, "A", options);
    BatchMatrix b = batch_of(first_b, count, stride_b, "B", options);

    return solve_stack(job, a, b, {&b});
}

Report solve(const ConstMatrixView& a, const ConstMatrixView& b, const MatrixView& x,
             const Options& options) {
    Job job(options);
    require_square(a);
    Viewed matrix(a, "A", options);
    require_shape("B", b, order_of(options, a.rows), b.columns);
    require_shape("X", x, b.rows, b.columns);
    Viewed right(b, "B", options);
    Viewed solution(x, "X", options);
    require_apart(matrix, right, options);
    require_apart(matrix, solution, options);
    return solve(job, matrix, right, {.matrix = &solution, .after_verdict = true});
}

Report logdet(const ConstMatrixView& a, const Options& options) {
    Job job(options);
    require_square(a);
    Viewed matrix(a, "the matrix", options);
    return logdet(job, matrix);
}

Report cholesky(const ConstMatrixView& a, const MatrixView& l, const Options& options) {
    Options definite = for_cholesky(options);
    require_square(a);
    Viewed matrix(a, "the matrix", options);
    const Index n = order_of(options, a.rows);
    require_shape("L", l, n, n);
    Viewed lower(l, "L", options);
    // The factor can turn into L where it lies, but cannot move within one array.
    const bool coincide = a.data == l.data && a.leading_dimension == l.leading_dimension &&
                          a.type == l.type && l.layout == Layout::column_major;
    definite.overwrite_a = options.overwrite_a && (coincide || !overlap(matrix.block(), lower.block()));
    Job job(definite);
    return cholesky(job, matrix, {.matrix = &lower, .after_verdict = true});
}

Factorization factor(const ConstMatrixView& a, const Options& options) {
    Job job(options);
    require_square(a);
    Viewed matrix(a, "the matrix", options);
    return Factorization(std::make_shared<KeptFactors>(factor(job, matrix)));
}

Factorization load_factorization(const std::string& file, const Options& options) {
    Job job(options);
    if (!is_factors_file(file)) {
        fail<InputError>("{} is not a file of kept factors, or cannot be read", file);
    }
    auto kept = std::make_shared<KeptFactors>(KeptFactors::open(file));
    kept->load(job);
    return Factorization(std::move(kept));
}

const Report& Factorization::report() const { return kept_->report; }

Report Factorization::solve(const ConstMatrixView& b, const MatrixView& x, const Options& options) const {
    Job job(options);
    require_shape("B", b, report().n, b.columns);
    require_shape("X", x, b.rows, b.columns);
    Viewed right(b, "B", options);
    Viewed solution(x, "X", options);
    return tileinv::solve(job, *kept_, right, {.matrix = &solution, .after_verdict = true});
}

Report Factorization::invert(const MatrixView& inverse, const Options& options) const {
    Job job(options);
    Viewed x(as_vector_if(options.diagonal, inverse), "the inverse", options);
    return tileinv::invert(job, *kept_, {&x});
}

Report Factorization::cholesky(const MatrixView& l, const Options& options) const {
    Job job(options);
    require_shape("L", l, report().n, report().n);
    Viewed lower(l, "L", options);
    return tileinv::cholesky(job, *kept_, {&lower});
}

void Factorization::save(const std::string& file, const Options& options) const {
    Job job(options);
    kept_->save(job, file);
}

Report multiply(const ConstMatrixView& a, const ConstMatrixView& b, const MatrixView& c,
                const Options& options) {
    Job job(options);
    Viewed left(a, "A", options);
    const Size size =
        options.subset ? Size{order_of(options, a.rows), order_of(options, a.columns)} : size_in(left);
    require_shape("B", b, size[1], b.columns);
    require_shape("C", c, size[0], b.columns);
    Viewed right(b, "B", options);
    Viewed product(c, "C", options);
    if (overlap(product.block(), left.block()) || overlap(product.block(), right.block())) {
        fail<InputError>("C overlaps A or B: give the product an array of its own");
    }
    return multiply(job, left, right, {&product});
}

void generate(const MatrixView& matrix, Kind kind, std::uint64_t seed, const Options& options) {
    const Viewed target(matrix, "the matrix", options);
    const GeneratedMatrix values(target, kind, seed);
    const int threads = Job(options).threads;
    through_host(target.block(), Access::write, threads,
                 [&](Block strip, Index first) { values.read(0, first, strip, threads); });
}

void generate(const MatrixView& matrix, Structure kind, std::uint64_t seed, const Options& options) {
    generate(matrix, random_kind(kind), seed, options);
}

} // namespace tileinv
