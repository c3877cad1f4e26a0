#include "api/c_options.hpp"

#include "tiles/matrix.hpp"

namespace tileinv {

namespace {

template <class T>
std::optional<T> unless_zero(T value) {
    return value != 0 ? std::optional(value) : std::nullopt;
}

static_assert(sizeof(tileinv_options) == 512 && sizeof(tileinv_report) == 256,
              "compiled programs rely on these");

/// For a field that counts from 1, since 0 means the default.
template <class Enum>
std::optional<Enum> chosen(int value, int count, const char* what) {
    return value == 0 ? std::nullopt
                      : std::optional(static_cast<Enum>(one_of<int>(value, count + 1, what) - 1));
}

std::vector<Complex> shift_from(const tileinv_options& own, Index n) {
    const Complex uniform(own.shift, own.shift_imaginary);
    if (own.shift_vector == nullptr) {
        return std::vector(uniform != 0.0 ? 1 : 0, uniform);
    }
    require_size(n);
    std::vector<Complex> shift(n, uniform);
    for (Index i = 0; i < n; ++i) {
        shift[i] += own.complex_shift_vector != 0
                        ? Complex(own.shift_vector[2 * i], own.shift_vector[2 * i + 1])
                        : own.shift_vector[i];
    }
    return shift;
}

std::optional<IndexSet> set_from(const Index* indices, Index count) {
    if (count < 0 || count > largest_size || (indices == nullptr && count != 0)) {
        fail<InputError>("a set of indices needs both its pointer and its count, of at most {}",
                         largest_size);
    }
    return indices != nullptr ? std::optional<IndexSet>(std::vector(indices, indices + count)) : std::nullopt;
}

} // namespace

Options options_from(const tileinv_options* given, Index n) {
    const tileinv_options own = given != nullptr ? *given : tileinv_options{};
    if (own.gpu_memory < 0 || own.host_memory < 0 || (own.shift_vector != nullptr && n == 0)) {
        fail<InputError>(
            "a memory budget is negative, or shift_vector is set for a call that does not take it");
    }
    if (own.reserved_flag != 0 || std::ranges::count(own.reserved, 0) != std::ssize(own.reserved)) {
        fail<InputError>("the options were not zeroed first, or set a field of a later tileinv");
    }
    Options options;
    options.gpu_memory = unless_zero(own.gpu_memory);
    options.host_memory = unless_zero(own.host_memory);
    options.tile_width = unless_zero(own.tile_width);
    options.gpus = own.gpus == TILEINV_NO_GPUS ? 0 : unless_zero(own.gpus);
    options.cpus = unless_zero(own.cpus);
    options.structure = one_of<Structure>(own.structure, 4, "structure");
    if (own.triangle != TILEINV_WHOLE) {
        options.triangle =
            one_of<int>(own.triangle, 3, "triangle") == TILEINV_UPPER ? Triangle::upper : Triangle::lower;
    }
    options.precision = own.single_precision != 0 ? Precision::single_precision : Precision::double_precision;
    options.force = own.force != 0;
    options.checkpoint = own.checkpoint != 0;
    options.overwrite = own.overwrite != 0;
    options.scratch = own.scratch != nullptr ? own.scratch : "";
    options.trace = own.trace != nullptr ? own.trace : "";
    options.scale = unless_zero(own.scale).value_or(1);
    options.subset = set_from(own.subset, own.subset_count);
    options.only_rows = set_from(own.only_rows, own.only_rows_count);
    options.only_columns = set_from(own.only_columns, own.only_columns_count);
    options.diagonal = own.diagonal != 0;
    options.overwrite_a = own.overwrite_a != 0;
    options.raw_type = chosen<Scalar>(own.raw_type, 4, "raw_type");
    options.append = own.append != 0;
    options.stream = own.stream != nullptr ? std::optional(own.stream) : std::nullopt;
    options.shift = shift_from(own, options.subset ? own.subset_count : n);
    options.cpu_share =
        own.cpu_share == static_cast<double>(TILEINV_NO_CPU_SHARE) ? 0 : unless_zero(own.cpu_share);
    options.gemm = one_of<Gemm>(own.gemm, 3, "gemm");
    options.output_type = chosen<Scalar>(own.output_type, 4, "output_type");
    options.file_layout = chosen<Layout>(own.file_layout, 2, "file_layout");
    options.complex_axis = own.complex_axis != 0;
    options.compress = own.compress != 0;
    options.unwritten_zeros = own.unwritten_zeros != 0;
    if (own.progress != nullptr) {
        options.progress = [call = own.progress, context = own.context](const Progress& progress) {
            return call(progress.phase, progress.fraction, progress.seconds_left, context) != 0;
        };
    }
    if (own.notice != nullptr) {
        options.notice = [call = own.notice, context = own.context](const std::string& text) {
            call(text.c_str(), context);
        };
    }
    return options;
}

} // namespace tileinv
