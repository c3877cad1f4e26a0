#include "io/input.hpp"

#include "io/location.hpp"
#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>

#include <set>

namespace tileinv {

namespace {

constexpr Index library_piece_bytes = 4 * parallel_grain;

Layout layout_of(hid_t dataset, const Variable& variable) {
    if (const std::string own = h5::text_attribute(dataset, "axis_order"); own.ends_with("-major")) {
        return own == name(Layout::row_major) ? Layout::row_major : Layout::column_major;
    }
    const bool marked = variable.wrapper == Variable::Wrapper::octave ||
                        h5::has_attribute(dataset, "MATLAB_class") || has_matlab_header(h5::file_of(dataset));
    return marked ? Layout::column_major : Layout::row_major;
}

} // namespace

InputFile::InputFile(const std::string& name, Wanted wanted, const Options& options) : Matrix({}) {
    const h5::Lock lock;
    const Location location(name);
    file_ = open_input_file(location.file);
    variable_ = find_variable(file_, location.dataset, wanted, options.complex_axis);
    element_ = variable_.element.value_or(Element{});
    label = fmt::format("{}:{}", location.file.string(), variable_.path);
    const std::vector<hsize_t>& shape = variable_.shape;
    if (std::ranges::min(shape) == 0) {
        fail<InputError>("{} is empty: its size is {}", label, fmt::join(shape, " x "));
    }
    if (std::ranges::max(std::span(shape).last(std::min<std::size_t>(shape.size(), 2))) > largest_size ||
        shape[0] > static_cast<hsize_t>(largest_size * largest_size) / shape.back() /
                       (shape.size() == 3 ? shape[1] : 1)) {
        fail<InputError>("{} declares a size of {}, which is too large: the limit is {} rows or columns",
                         label, fmt::join(shape, " x "), largest_size);
    }
    dataset_ = open_dataset(file_, variable_.dataset);
    decoding_.emplace(dataset_);
    storage_ = inspect_storage(dataset_, label, *decoding_);
    storage_.files.push_back(location.file);
    for (const fs::path& path : std::set(storage_.files.begin(), storage_.files.end())) {
        versions_.emplace_back(path);
    }

    rows = static_cast<Index>(shape.back());
    columns = shape.size() == 1 ? 1 : static_cast<Index>(shape[0] * (shape.size() == 3 ? shape[1] : 1));
    element_.single = element_.single && !decoding_->unpacks();
    type = element_.scalar();
    layout = shape.size() == 1 ? Layout::column_major
                               : options.file_layout.value_or(layout_of(dataset_, variable_));
    choose_reader();
}

void InputFile::choose_reader() {
    const std::size_t axes = variable_.shape.size();
    const h5::Id stored_type(H5Dget_type(dataset_));
    if (!storage_.chunk.empty()) {
        chunk_rows = std::min(static_cast<Index>(storage_.chunk[axes - 1]), rows);
        chunk_columns =
            axes == 1
                ? 1
                : std::min(static_cast<Index>(storage_.chunk[0]) * (axes == 3 ? columns / members() : 1),
                           columns);
        // The chunk as it is stored, inflated and converted.
        buffer_bytes = 3 * size_of(type);
        std::ranges::for_each(std::span(storage_.chunk).first(axes),
                              [&](hsize_t length) { buffer_bytes *= static_cast<Index>(length); });
    }
    if (axes == 3) {
        chunk_rows = rows;
        chunk_columns = std::max(chunk_columns, columns / members());
    }
    if (H5Tequal(stored_type, element_.type_for(type)) <= 0) {
        return;
    }
    const h5::Id creation(H5Dget_create_plist(dataset_));
    if (H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Pget_external_count(creation) == 0 &&
        H5Dget_storage_size(dataset_) > 0) {
        raw_ = std::make_unique<RawMatrix>(*this, std::make_shared<File>(path(), O_RDONLY),
                                           H5Dget_offset(dataset_));
        return;
    }
    std::array<hsize_t, 2> chunk{};
    if (axes == 2 && element_.form != Element::Form::axis && H5Pget_chunk(creation, 2, chunk.data()) == 2) {
        codec_chunk_ = {static_cast<Index>(chunk[1]), static_cast<Index>(chunk[0])};
        const Index bytes = codec_chunk_[0] * codec_chunk_[1] * size_of(type);
        // HDF5 reads part of a large plain chunk without the rest.
        if (H5Pget_nfilters(creation) > 0 || bytes <= library_piece_bytes) {
            codec_ = ChunkCodec::of(dataset_);
            chunk_rows = std::min(codec_chunk_[0], rows);
            chunk_columns = std::min(codec_chunk_[1], columns);
            buffer_bytes = 3 * bytes;
        }
    }
}

void InputFile::read(Index row, Index column, Block into, int threads) const {
    if (raw_) {
        raw_->read(row, column, into, threads);
    } else if (codec_) {
        read_chunks(*codec_, row, column, into, threads);
    } else {
        read_with_library(row, column, into);
    }
    for (const FileVersion& version : versions_) {
        if (version.was_rewritten()) {
            fail<ResourceError>(
                "{} has changed while it was being read: run again once its writer has finished",
                version.path.string());
        }
    }
    if (decoding_) {
        decoding_->apply(into, threads);
    }
}

void InputFile::read_chunks(const ChunkCodec& codec, Index row, Index column, Block into, int threads) const {
    const Index height = codec_chunk_[0];
    const Index width = codec_chunk_[1];
    const Span wanted_rows{row, row + into.rows};
    const Span wanted_columns{column, column + into.columns};
    const Span down{row / height, ceil_div(wanted_rows.end, height)};
    const Span across{column / width, ceil_div(wanted_columns.end, width)};
    const Index bytes = height * width * size_of(type);
    parallel_spans(threads, into.empty() ? 0 : down.size() * across.size(), 4 * bytes, [&](Span chunks) {
        std::vector<std::byte> values(bytes);
        std::vector<std::byte> spare;
        for (Index chunk = chunks.begin; chunk < chunks.end; ++chunk) {
            const Index top = (down.begin + chunk % down.size()) * height;
            const Index left = (across.begin + chunk / down.size()) * width;
            const Span some_rows = wanted_rows.within({top, top + height});
            const Span some_columns = wanted_columns.within({left, left + width});
            const Block part = into(some_rows.shifted(-row), some_columns.shifted(-column));
            const std::array corner{static_cast<hsize_t>(left), static_cast<hsize_t>(top)};
            if (codec.read(corner.data(), values, spare)) {
                copy(Block::packed(values.data(), height, width, type)(some_rows.shifted(-top),
                                                                       some_columns.shifted(-left)),
                     part);
            } else {
                read_with_library(some_rows.begin, some_columns.begin, part);
            }
        }
    });
}

void InputFile::read_with_library(Index row, Index column, Block into) const {
    const h5::Lock lock;
    const h5::Id memory_type = element_.type_for(type);
    const h5::Id space(H5Dget_space(dataset_));
    for_each_piece(
        *this, {row, row + into.rows}, {column, column + into.columns}, library_piece_bytes,
        [&](Span some_rows, Span some_columns) {
            std::vector<Span> axes{some_columns, some_rows};
            if (variable_.shape.size() == 3) {
                const Index across = columns / members();
                axes = {{some_columns.begin / across, some_columns.end / across}, {0, across}, some_rows};
            } else if (variable_.shape.size() == 1) {
                axes = {some_rows};
            }
            if (element_.form == Element::Form::axis) {
                axes.push_back({0, 2});
            }
            std::vector<hsize_t> start;
            std::vector<hsize_t> count;
            for (const Span axis : axes) {
                start.push_back(axis.begin);
                count.push_back(axis.size());
            }
            // HDF5 leaves the buffer alone where a dataset has neither values nor a fill value.
            const Buffer buffer(some_rows.size(), some_columns.size(), type);
            fill_zero(buffer.block());
            H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
            const h5::Id memory_space(
                H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
            if (H5Dread(dataset_, memory_type, memory_space, space, H5P_DEFAULT, buffer.data()) < 0) {
                fail<InputError>("{} is damaged or unreadable at or after {}: {}", label,
                                 position(some_rows.begin, some_columns.begin), h5::last_error());
            }
            copy(buffer.block(), into(some_rows.shifted(-row), some_columns.shifted(-column)));
        });
}

void InputFile::require_written(const Options& options) const {
    const std::vector<hsize_t>& shape = variable_.shape;
    const std::size_t last = shape.size() - 1;
    for (std::size_t axis = 0; axis <= last && !options.unwritten_zeros; ++axis) {
        const bool of_members = shape.size() == 3 && axis == 0;
        if (const auto index = storage_.coverage.first_unwritten(axis, static_cast<Index>(shape[axis]))) {
            const bool is_row = (axis == last) == (layout == Layout::column_major);
            fail<InputError>(
                "{} {} (counting from 0) of {} was never written: did its writer finish? If that is meant as "
                "zeros, say --unwritten-zeros",
                of_members ? "member"
                : is_row   ? "row"
                           : "column",
                *index, label);
        }
    }
}

bool InputFile::holds_booleans() const {
    const h5::Lock lock;
    return H5Tget_class(h5::Id(H5Dget_type(dataset_))) == H5T_ENUM ||
           h5::text_attribute(dataset_, "MATLAB_class") == "logical";
}

std::string InputFile::recorded_shift() const {
    const h5::Lock lock;
    return h5::text_attribute(dataset_, "shift");
}

std::string InputFile::gaps() const {
    return storage_.coverage.has_gaps
               ? "Parts of the dataset were never written and read as zeros: did its writer finish?"
               : "";
}

std::unique_ptr<InputFile> open_input(const std::string& name, Wanted wanted, const Options& options) {
    return std::make_unique<InputFile>(name, wanted, options);
}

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

} // namespace tileinv
