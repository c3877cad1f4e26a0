// The public functions on HDF5 files.
#include <tileinv/tileinv.hpp>

#include "algorithms/operations.hpp"
#include "tiles/adapters.hpp"
#include "tiles/generated.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// The user's rows and columns.
std::array<Index, 2> size_in(const MatrixInfo& matrix) {
    return matrix.layout == Layout::row_major ? std::array{matrix.columns, matrix.rows}
                                              : std::array{matrix.rows, matrix.columns};
}

/// An output of the user's `size`, spelled and laid out like `model`.
std::unique_ptr<OutputFile> open_output(const Job& job, const std::string& name, std::array<Index, 2> size,
                                        const InputFile& model, const std::vector<const InputFile*>& inputs) {
    const bool complex =
        std::ranges::any_of(inputs, [](const InputFile* input) { return is_complex(input->type); });
    const bool is_inverse = inputs.size() == 1;
    // A product or a solution follows MATLAB's order in its files. An inverse is the same either way round.
    const Layout layout =
        !is_inverse && Location(name).file.extension() == ".mat" ? Layout::column_major : model.layout;
    const bool by_rows = layout == Layout::row_major;
    const MatrixInfo info{.rows = size[by_rows ? 1 : 0],
                          .columns = size[by_rows ? 0 : 1],
                          .type = job.options.output_type.value_or(job.arithmetic(complex)),
                          .layout = layout,
                          .label = name};
    const h5::Lock lock;
    return std::make_unique<OutputFile>(Convention(name, info, &model, is_inverse), info, inputs,
                                        job.options);
}

/// A file that holds both operands would otherwise give its matrix for each.
void require_unambiguous(const std::string& b_name, const InputFile& a, const InputFile& b,
                         const Options& options) {
    if (!Location(b_name).dataset.empty() || !fs::equivalent(a.path(), b.path()) ||
        a.variable().path != b.variable().path) {
        return;
    }
    const h5::Lock lock;
    for (const Variable& other : list_variables(b.file(), options.complex_axis)) {
        if (other.element && !other.shape.empty() && other.path != b.variable().path) {
            fail<InputError>("{} holds both {} and {}: name B, as in {}:{}", b_name, b.variable().path,
                             other.path, b_name, other.path);
        }
    }
}

/// Without a shift, such a matrix is refused as singular.
void require_written_if_shifted(const InputFile& a, const Options& options) {
    if (!options.shift.empty()) {
        a.require_written(options);
    }
}

void require_conforming(const Matrix& a, const Matrix& b) {
    if (size_in(a)[1] != size_in(b)[0]) {
        fail<InputError>(
            "{} is {} (read as {}) and {} is {} (read as {}): the first needs a column for each row of the "
            "second. A vector counts as a column, and --axis-order says how the files were written",
            a.label, fmt::join(size_in(a), " x "), name(a.layout), b.label, fmt::join(size_in(b), " x "),
            name(b.layout));
    }
}

} // namespace

Report invert_file(Job& job, const std::string& a, const std::string& x) {
    std::optional<InputFile> input;
    std::unique_ptr<OutputFile> output;
    job.ranks.together([&] {
        input.emplace(a, Wanted::square_or_stack, job.options);
        require_written_if_shifted(*input, job.options);
        output = open_output(job, x, size_in(*input), *input, {&*input});
        if (input->variable().is_stack() && job.ranks.count > 1) {
            fail<InputError>("{} is a stack, which one process inverts: run it without a launcher",
                             input->label);
        }
    });
    const Destination destination{output.get(), output.get()};
    return input->variable().is_stack() ? invert_stack(job, *input, destination)
                                        : invert(job, *input, destination);
}

Report invert_file(const std::string& a, const std::string& x, const Options& options) {
    Job job(options);
    return invert_file(job, a, x);
}

Report solve_file(const std::string& a, const std::string& b, const std::string& x, const Options& options) {
    Job job(options);
    InputFile matrix(a, Wanted::square, options);
    InputFile right(b, Wanted::matrix_or_vector, options);
    require_unambiguous(b, matrix, right, options);
    require_conforming(matrix, right);
    require_written_if_shifted(matrix, options);
    right.require_written(options);
    const auto output = open_output(job, x, size_in(right), right, {&matrix, &right});
    return solve(job, matrix, right, {output.get(), output.get()});
}

Report multiply_file(const std::string& a, const std::string& b, const std::string& c,
                     const Options& options) {
    Job job(options);
    InputFile left(a, Wanted::matrix_or_vector, options);
    InputFile right(b, Wanted::matrix_or_vector, options);
    require_unambiguous(b, left, right, options);
    require_conforming(left, right);
    left.require_written(options);
    right.require_written(options);
    const auto output = open_output(job, c, {size_in(left)[0], size_in(right)[1]}, right, {&left, &right});
    return multiply(job, left, right, {output.get(), output.get()});
}

Report verify_file(const std::string& a, const std::string& x, const Options& options) {
    const InputFile matrix(a, Wanted::square, options);
    require_written_if_shifted(matrix, options);
    InputFile inverse(x, Wanted::square, options);
    return verify(options, matrix, *InLayout(inverse, matrix.layout));
}

std::vector<Complex> read_vector(const std::string& name, const Options& options) {
    const InputFile file(name, Wanted::vector, options);
    file.require_written(options);
    std::vector<Complex> values(file.rows * file.columns);
    file.read(0, 0, Block::packed(values.data(), file.rows, file.columns, Scalar::complex128), 1);
    return values;
}

void generate_file(const std::string& a, std::int64_t n, Kind kind, std::uint64_t seed,
                   const Options& options) {
    Job job(options);
    require_size(n);
    const MatrixInfo info{.rows = n,
                          .columns = n,
                          .type = options.output_type.value_or(job.arithmetic(false)),
                          .layout = options.file_layout.value_or(Layout::row_major)};
    OutputFile output(Convention(a, info, nullptr, false), info, {}, options);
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

Forecast plan_file(const std::string& a, const Options& options, int ranks) {
    Job job(options);
    const InputFile input(a, Wanted::square, options);
    return forecast(job, input, !is_in_ram(folder_of(input.path())), ranks);
}

} // namespace tileinv
