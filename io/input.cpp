#include "io/input.hpp"

#include "io/format.hpp"
#include "io/gzip.hpp"
#include "io/hdf5/reader.hpp"
#include "io/readers.hpp"
#include "tiles/adapters.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace tileinv {

namespace {

class ArrayInput final : public InputFile {
public:
    ArrayInput(Array array, const std::vector<FileVersion>& versions) : array_(std::move(array)) {
        static_cast<MatrixInfo&>(*this) = *array_.values;
        axes_ = array_.axes;
        members_ = array_.members;
        variable_path_ = array_.path;
        for (const FileVersion& version : versions) {
            add_file(version);
        }
    }

    bool holds_booleans() const override { return array_.booleans; }
    Labels labels(LineKind lines) const override {
        return lines == LineKind::rows ? array_.row_labels : array_.column_labels;
    }
    std::vector<Variable> variables() const override { return array_.variables; }

private:
    void read_values(Index row, Index column, Block into, int threads) const override {
        array_.values->read(row, column, into, threads);
    }

    Array array_;
};

SharedFile open_readable(const fs::path& path) {
    const std::string shown = path.string();
    if (access(path.c_str(), R_OK) != 0) {
        fail<InputError>("cannot read {}: {}", shown, std::generic_category().message(errno));
    }
    if (!fs::is_regular_file(path)) {
        fail<InputError>("{} is not a regular file: name a file that holds a matrix", shown);
    }
    auto file = std::make_shared<File>(path, O_RDONLY);
    if (file->is_being_written()) {
        fail<InputError>("{} is open for writing in a program: close it there first", shown);
    }
    return file;
}

Array read_array(Format format, const SharedFile& file, const InputRequest& request) {
    switch (format) {
    case Format::npy: return read_npy(file, request);
#ifdef TILEINV_WITH_LIBZIP
    case Format::npz: return read_npz(file, request);
#else
    case Format::npz: refuse_without(request, "a zip archive, such as NumPy's .npz", "libzip");
#endif
#ifdef TILEINV_WITH_MATIO
    case Format::matlab: return read_matlab(file, request);
#else
    case Format::matlab: refuse_without(request, "a MATLAB file from before v7.3", "matio");
#endif
#ifdef TILEINV_WITH_CFITSIO
    case Format::fits: return read_fits(file, request);
#else
    case Format::fits: refuse_without(request, "a FITS file", "CFITSIO");
#endif
#ifdef TILEINV_WITH_FAST_FLOAT
    case Format::text: return read_text(file, request);
    case Format::market: return read_matrix_market(file, request);
#else
    case Format::text:
    case Format::market: refuse_without(request, "a text file", "fast_float");
#endif
    default: return read_binary(file, request);
    }
}

bool is_packed(const MatrixInfo& values, int axes, const InputRequest& request) {
    return request.takes_packed() && (axes == 1 || (axes == 2 && values.rows != values.columns));
}

/// Gives the values the form that the job reads them in.
Array arranged(Array array, Format format, const InputRequest& request) {
    const Options& options = request.options;
    std::unique_ptr<Matrix>& values = array.values;
    if (options.triangle && is_packed(*values, array.axes, request)) {
        // Mirroring reads short pieces from all over the vector, and each would cost a whole chunk.
        const bool is_chunked = values->chunk_rows * values->chunk_columns > 1;
        values = PackedMatrix::by_rows(is_chunked ? staged_copy(*values, options) : std::move(values),
                                       *options.triangle);
        array.axes = 2;
    }
    // A stack's vectors are read as stored columns. In these formats each is a row, however it is stored.
    if (request.wanted == Wanted::stack_of_any && array.axes == 2 && values->layout == Layout::column_major &&
        (format == Format::npy || format == Format::npz || format == Format::market)) {
        values = staged_copy(TransposedMatrix(*values), options);
    }
    return array;
}

std::unique_ptr<InputFile> open_hdf5(const InputRequest& request) {
    std::unique_ptr<InputFile> input = std::make_unique<Hdf5Input>(request);
    if (!is_packed(*input, input->axes(), request)) {
        return input;
    }
    input->require_written(request.options);
    const std::vector<FileVersion> versions(input->files().begin(), input->files().end());
    Array vector{.axes = 1, .path = input->variable_path(), .variables = input->variables()};
    vector.values = std::move(input);
    return std::make_unique<ArrayInput>(arranged(std::move(vector), Format::hdf5, request), versions);
}

std::unique_ptr<InputFile> open_any(const InputRequest& request) {
    SharedFile file = open_readable(request.location.file);
    const FileVersion version(request.location.file);
    const auto [format, gzipped] = recognise(*file, request);
    if (format == Format::hdf5) {
        return open_hdf5(request);
    }
    const bool has_names = format == Format::npz || format == Format::matlab || format == Format::fits;
    if (!has_names && !request.location.dataset.empty()) {
        fail<InputError>("{} has no {}: its format holds one array, without a name", request.shown(),
                         request.location.dataset);
    }
    if (gzipped && format != Format::text && format != Format::market) {
        file = inflated_copy(*file, request.options);
    }
    return std::make_unique<ArrayInput>(arranged(read_array(format, file, request), format, request),
                                        std::vector{version});
}

/// Each line's labels, joined.
std::vector<std::string> joined(const Labels& labels) {
    std::vector<std::string> lines;
    for (const Labels::Level& level : labels.levels) {
        lines.resize(level.labels.size());
        for (std::size_t line = 0; line < lines.size(); ++line) {
            lines[line] += level.labels[line] + '\n';
        }
    }
    return lines;
}

void notify_if_reordered(const InputFile& a, const InputFile& b, const Options& options) {
    std::vector<std::string> of_b = joined(b.labels(LineKind::rows));
    std::array of_a{joined(a.labels(LineKind::rows)), joined(a.labels(LineKind::columns))};
    if (!options.notice || of_b.empty() || of_b == of_a[0] || of_b == of_a[1]) {
        return;
    }
    for (std::vector<std::string>* labels : {&of_b, &of_a[0], &of_a[1]}) {
        std::ranges::sort(*labels);
    }
    if (of_b == of_a[0] || of_b == of_a[1]) {
        options.notice(
            fmt::format("{} has the labels of {} in another order, and rows are matched by position alone",
                        b.label, a.label));
    }
}

} // namespace

void InputFile::add_file(const FileVersion& version) {
    if (std::ranges::find(files_, version.path) == files_.end()) {
        files_.push_back(version.path);
        versions_.push_back(version);
    }
}

void InputFile::read(Index row, Index column, Block into, int threads) const {
    read_values(row, column, into, threads);
    for (const FileVersion& version : versions_) {
        if (version.was_rewritten()) {
            fail<ResourceError>(
                "{} has changed while it was being read: run again once its writer has finished",
                version.path.string());
        }
    }
}

std::unique_ptr<InputFile> open_input(const std::string& name, Wanted wanted, const Options& options,
                                      std::optional<Index> rows) {
    std::unique_ptr<InputFile> input = open_any({Location(name), wanted, options, rows});
    if (const Index longest = std::max(input->rows, input->columns / input->members());
        longest > largest_size) {
        fail<InputError>("{} has {} rows or columns, which is too large: the limit is {}", input->label,
                         longest, largest_size);
    }
    return input;
}

void require_unambiguous(const std::string& b_name, const InputFile& a, const InputFile& b,
                         const Options& options) {
    notify_if_reordered(a, b, options);
    if (!Location(b_name).dataset.empty() || !fs::equivalent(a.path(), b.path()) ||
        a.variable_path() != b.variable_path()) {
        return;
    }
    for (const Variable& other : b.variables()) {
        if (other.is_numeric() && !other.shape.empty() && other.path != b.variable_path()) {
            fail<InputError>("{} holds both {} and {}: name B, as in {}:{}", b_name, b.variable_path(),
                             other.path, b_name, other.path);
        }
    }
}

std::vector<std::string> optional_formats() {
    return {
#ifdef TILEINV_WITH_LIBZIP
        ".npz (libzip)",
#endif
#ifdef TILEINV_WITH_MATIO
        "MATLAB before v7.3 (matio)",
#endif
#ifdef TILEINV_WITH_CFITSIO
        "FITS (CFITSIO)",
#endif
#ifdef TILEINV_WITH_FAST_FLOAT
        "text and Matrix Market (fast_float)",
#endif
    };
}

} // namespace tileinv
