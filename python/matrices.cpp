#include "api/viewed.hpp"
#include "io/location.hpp"
#include "python/binding.hpp"
#include "runtime/on_card.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <nanobind/ndarray.h>

namespace tileinv::python {

namespace {

using Array = nb::ndarray<nb::ro>;

/// It keeps the array of a DLPack capsule alive.
struct GpuArray {
    Array array;
};

nb::dlpack::dtype dtype_of(Scalar type) {
    return dispatch(type, []<class T>(T) { return nb::dtype<T>(); });
}

/// Of the array's last two axes, one of which must have unit stride. A vector is a column.
ConstMatrixView view_of(const Array& array, Scalar type) {
    const std::size_t down = std::max<std::size_t>(array.ndim(), 2) - 2;
    const auto rows = static_cast<Index>(array.shape(down));
    const auto columns = static_cast<Index>(array.ndim() == 1 ? 1 : array.shape(down + 1));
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
    static const Options in_exported_order{.stream = reinterpret_cast<void*>(1)}; // cudaStreamLegacy
    const Viewed first(view_of(array, type), label, in_exported_order);
    if (array.ndim() <= 2) {
        auto matrix = std::make_shared<MemoryMatrix>(first.block(), first.layout);
        matrix->label = first.label;
        return {matrix};
    }
    const auto count = static_cast<Index>(array.shape(0));
    return {std::make_shared<BatchMatrix>(first.block(), first.layout, count, array.stride(0), label), 3,
            count};
}

std::optional<Scalar> scalar_of(const GpuArray& exported) {
    for (const Scalar type : {Scalar::float32, Scalar::float64, Scalar::complex64, Scalar::complex128}) {
        if (exported.array.dtype() == dtype_of(type)) {
            return type;
        }
    }
    return std::nullopt;
}

BoundMatrix of_gpu_array(const GpuArray& exported, Scalar type, const char* label) {
    const nb::gil_scoped_release release; // while the caller's stream ends its work
    Card* card = card_holding(exported.array.data());
    if (card == nullptr) {
        fail<InputError>("{} is on a GPU that tileinv cannot use: {}", label,
                         describe_cuda_driver().versions);
    }
    if (exported.array.device_type() == nb::device::cuda_managed::value) {
        card->wait_for({}); // it counts as host memory
    }
    return of_array(exported.array, type, label);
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
    nb::class_<GpuArray>(module, "GpuArray")
        .def(nb::init<Array>())
        .def_prop_ro("type", [](const GpuArray& own) { return scalar_of(own); })
        .def_prop_ro("address",
                     [](const GpuArray& own) { return reinterpret_cast<std::uintptr_t>(own.array.data()); })
        .def_prop_ro("strides", [](const GpuArray& own) {
            return std::vector(own.array.stride_ptr(), own.array.stride_ptr() + own.array.ndim());
        });
    nb::class_<BoundMatrix>(module, "Matrix")
        .def_static("of_gpu_array", of_gpu_array, nb::keep_alive<0, 1>())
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
