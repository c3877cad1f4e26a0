#include "api/viewed.hpp"
#include "io/location.hpp"
#include "python/binding.hpp"
#include "tiles/parallel.hpp"

#include <nanobind/ndarray.h>

namespace tileinv::python {

namespace {

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

nb::dlpack::dtype dtype_of(Scalar type) {
    return dispatch(type, []<class T>(T) { return nb::dtype<T>(); });
}

/// Of the array's last two axes, one of which must have unit stride.
ConstMatrixView view_of(const Array& array, Scalar type) {
    const std::size_t down = array.ndim() - 2;
    const auto rows = static_cast<Index>(array.shape(down));
    const auto columns = static_cast<Index>(array.shape(down + 1));
    // NumPy gives an axis of one entry any stride.
    const bool by_rows = columns == 1 ? rows > 1 && array.stride(down) != 1 : array.stride(down + 1) == 1;
    const Index leading_dimension = by_rows        ? (rows == 1 ? columns : array.stride(down))
                                    : columns == 1 ? rows
                                                   : array.stride(down + 1);
    ConstMatrixView view(static_cast<const double*>(nullptr), rows, columns, leading_dimension,
                         by_rows ? Layout::row_major : Layout::column_major);
    view.data = array.data();
    view.type = type;
    return view;
}

BoundMatrix of_array(const Array& array, Scalar type, const char* label) {
    const Viewed first(view_of(array, type), label);
    if (array.ndim() == 2) {
        auto matrix = std::make_shared<MemoryMatrix>(first.block(), first.layout);
        matrix->label = first.label;
        return {matrix};
    }
    const auto count = static_cast<Index>(array.shape(0));
    return {std::make_shared<BatchMatrix>(first.block(), first.layout, count, array.stride(0), label), 3,
            count};
}

/// A row-major matrix whose pieces a Python callable moves: `move(first_row, first_column, array, writes)`.
class SlicedMatrix final : public Matrix {
public:
    SlicedMatrix(MatrixInfo info, nb::callable move) : Matrix(std::move(info)), move_(std::move(move)) {}

    void read(Index row, Index column, Block into, int /*threads*/) const override {
        move(row, column, into, false);
    }
    void write(Index row, Index column, Block from, int /*threads*/) override {
        move(row, column, from, true);
    }

private:
    void move(Index row, Index column, Block block, bool writes) const {
        for_each_piece(
            *this, {row, row + block.rows}, {column, column + block.columns}, 8 * parallel_grain,
            [&](Span rows, Span columns) {
                const Block part = block(rows.shifted(-row), columns.shifted(-column));
                const nb::gil_scoped_acquire gil;
                const nb::ndarray<nb::numpy> array(
                    part.data, {static_cast<std::size_t>(part.columns), static_cast<std::size_t>(part.rows)},
                    nb::handle(), {part.stride, 1}, dtype_of(part.type));
                move_(columns.begin, rows.begin, nb::cast(array, nb::rv_policy::reference), writes);
            });
    }

    nb::callable move_;
};

BoundMatrix of_slices(const nb::callable& move, Size size, Size chunk, Scalar type, const char* label) {
    std::ranges::for_each(size, require_size);
    const MatrixInfo info{.rows = size[1],
                          .columns = size[0],
                          .type = type,
                          .layout = Layout::row_major,
                          .label = label,
                          .chunk_rows = std::min(chunk[1], size[1]),
                          .chunk_columns = std::min(chunk[0], size[0]),
                          .buffer_bytes = 2 * chunk[0] * chunk[1] * size_of(type)};
    return {std::make_shared<SlicedMatrix>(info, move)};
}

/// `rows` is 0 unless another operand has settled them.
BoundMatrix of_input(const nb::bytes& name, bool is_square, Index rows, bool must_be_written,
                     const BoundOptions& bound) {
    return released(bound, [&, path = name_of(name)](const Options& options) {
        const std::shared_ptr<InputFile> file =
            open_input(path, is_square ? Wanted::square_or_stack : Wanted::matrix_or_vector, options,
                       rows > 0 ? std::optional(rows) : std::nullopt);
        if (must_be_written) {
            file->require_written(options);
        }
        return BoundMatrix{file, file->axes(), file->members()};
    });
}

BoundMatrix of_output(const nb::bytes& name, Size size, int axes, Index members, Scalar type,
                      const std::vector<nb::bytes>& sources, const BoundOptions& options) {
    ResultForm form{.rows = size[0], .columns = size[1], .type = type, .axes = axes, .members = members};
    std::ranges::transform(sources, std::back_inserter(form.inputs),
                           [](const nb::bytes& source) { return Location(name_of(source)).file; });
    const std::shared_ptr<OutputFile> file = open_output(name_of(name), form, options);
    return {file, axes, members, file.get()};
}

} // namespace

void bind_matrices(nb::module_& module) {
    nb::class_<BoundMatrix>(module, "Matrix")
        .def_static("of_array", of_array, nb::keep_alive<0, 1>())
        .def_static("of_slices", of_slices)
        .def_static("of_input", of_input)
        .def_static("of_output", of_output)
        .def_prop_ro("type", [](const BoundMatrix& bound) { return name(bound.matrix->type); })
        .def_prop_ro("shape", [](const BoundMatrix& bound) {
            const Matrix& matrix = *bound.matrix;
            const Size size = size_in(
                {.rows = matrix.rows, .columns = matrix.columns / bound.members, .layout = matrix.layout});
            return bound.axes == 1   ? std::vector{size[0] * size[1]}
                   : bound.axes == 2 ? std::vector{size[0], size[1]}
                                     : std::vector{bound.members, size[0], size[1]};
        });
}

} // namespace tileinv::python
