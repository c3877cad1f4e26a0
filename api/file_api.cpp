// The public functions on HDF5 files.
#include <tileinv/tileinv.hpp>

#include "algorithms/operations.hpp"
#include "io/result_form.hpp"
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
                                        const InputFile& model, const InputFile& a) {
    using Lines = ResultAxis::Lines;
    const bool is_inverse = &model == &a;
    ResultForm form{.rows = size[0],
                    .columns = size[1],
                    .type = job.options.output_type.value_or(
                        job.arithmetic(is_complex(a.type) || is_complex(model.type))),
                    .axes = model.axes() == 1 && size[1] > 1 ? 2 : model.axes(),
                    .members = model.members(),
                    .model = &model,
                    .row_axis = {&a, Lines::columns},
                    .column_axis = {&model, is_inverse ? Lines::rows : Lines::columns},
                    .inputs = a.files()};
    std::ranges::copy(model.files(), std::back_inserter(form.inputs));
    return tileinv::open_output(name, form, job.options);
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
    std::unique_ptr<InputFile> input;
    std::unique_ptr<OutputFile> output;
    job.ranks.together([&] {
        input = open_input(a, Wanted::square_or_stack, job.options);
        require_written_if_shifted(*input, job.options);
        output = open_output(job, x, {input->rows, input->rows}, *input, *input);
        if (input->axes() == 3 && job.ranks.count > 1) {
            fail<InputError>("{} is a stack, which one process inverts: run it without a launcher",
                             input->label);
        }
    });
    const Destination destination{output.get(), output.get()};
    return input->axes() == 3 ? invert_stack(job, *input, destination)
                              : invert(job, *InLayout(*input, output->layout), destination);
}

Report invert_file(const std::string& a, const std::string& x, const Options& options) {
    Job job(options);
    return invert_file(job, a, x);
}

Report solve_file(const std::string& a, const std::string& b, const std::string& x, const Options& options) {
    Job job(options);
    const auto matrix_file = open_input(a, Wanted::square, options);
    InputFile& matrix = *matrix_file;
    const auto right_file = open_input(b, Wanted::matrix_or_vector, options);
    InputFile& right = *right_file;
    require_unambiguous(b, matrix, right, options);
    require_conforming(matrix, right);
    require_written_if_shifted(matrix, options);
    right.require_written(options);
    const auto output = open_output(job, x, size_in(right), right, matrix);
    return solve(job, matrix, right, {output.get(), output.get()});
}

Report multiply_file(const std::string& a, const std::string& b, const std::string& c,
                     const Options& options) {
    Job job(options);
    const auto left_file = open_input(a, Wanted::matrix_or_vector, options);
    InputFile& left = *left_file;
    const auto right_file = open_input(b, Wanted::matrix_or_vector, options);
    InputFile& right = *right_file;
    require_unambiguous(b, left, right, options);
    require_conforming(left, right);
    left.require_written(options);
    right.require_written(options);
    const auto output = open_output(job, c, {size_in(left)[0], size_in(right)[1]}, right, left);
    return multiply(job, left, right, {output.get(), output.get()});
}

Report verify_file(const std::string& a, const std::string& x, const Options& options) {
    const auto matrix_file = open_input(a, Wanted::square, options);
    InputFile& matrix = *matrix_file;
    require_written_if_shifted(matrix, options);
    const auto inverse_file = open_input(x, Wanted::square, options);
    InputFile& inverse = *inverse_file;
    return verify(options, matrix, *InLayout(inverse, matrix.layout));
}

std::vector<Complex> read_vector(const std::string& name, const Options& options) {
    const auto file_file = open_input(name, Wanted::vector, options);
    InputFile& file = *file_file;
    file.require_written(options);
    std::vector<Complex> values(file.rows * file.columns);
    file.read(0, 0, Block::packed(values.data(), file.rows, file.columns, Scalar::complex128), 1);
    return values;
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

Forecast plan_file(const std::string& a, const Options& options, int ranks) {
    Job job(options);
    const auto input_file = open_input(a, Wanted::square, options);
    InputFile& input = *input_file;
    return forecast(job, input, !is_in_ram(folder_of(input.path())), ranks);
}

} // namespace tileinv
