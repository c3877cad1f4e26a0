#include "io/hdf5/reader.hpp"

#include "io/hdf5/pandas.hpp"
#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>

namespace tileinv {

namespace {

constexpr Index library_piece_bytes = 4 * parallel_grain;

h5::Id open_input_file(const fs::path& path) {
    h5::Id file = h5::open_file(path);
    if (file.valid()) {
        return file;
    }
    const std::string error = h5::last_error();
    if (error.find("truncated") != std::string::npos || fs::file_size(path) < 1024) {
        fail<InputError>("{} is truncated: it is shorter than its header says. Copy or write it again",
                         path.string());
    }
    fail<InputError>("cannot open {}: {}", path.string(),
                     h5::means_newer_format(error) ? h5::newer_format_advice()
                                                   : "it is damaged or unfinished (" + error + ")");
}

bool has_matlab_header(const fs::path& path) {
    return File(path, O_RDONLY).read_up_to(0, 10) == "MATLAB 7.3";
}

Layout layout_of(hid_t dataset, const Hdf5Variable& variable) {
    if (const std::string own = h5::text_attribute(dataset, "axis_order"); own.ends_with("-major")) {
        return own == name(Layout::row_major) ? Layout::row_major : Layout::column_major;
    }
    const bool marked = variable.wrapper == Hdf5Variable::Wrapper::octave ||
                        h5::has_attribute(dataset, "MATLAB_class") || has_matlab_header(h5::file_of(dataset));
    return marked ? Layout::column_major : Layout::row_major;
}

} // namespace

Hdf5Input::Hdf5Input(const InputRequest& request) : complex_axis_(request.options.complex_axis) {
    const h5::Lock lock;
    try {
        open(request);
    } catch (const InputError&) {
        lock.require_sound_reads(request.location.file);
        throw;
    }
    lock.require_sound_reads(request.location.file);
}

void Hdf5Input::open(const InputRequest& request) {
    file_ = open_input_file(request.location.file);
    variable_ = find_variable(file_, request);
    variable_path_ = variable_.path;
    label = request.location.label(variable_.path);
    const std::vector<Index>& shape = variable_.shape;
    require_shape(label, shape);
    dataset_ = open_dataset(file_, variable_.dataset);
    decoding_.emplace(dataset_);
    sources_ = inspect_sources(dataset_, label, *decoding_);
    for (const fs::path& path : sources_.files) {
        add_file(FileVersion(path));
    }
    add_file(FileVersion(request.location.file));

    axes_ = static_cast<int>(shape.size());
    members_ = axes_ == 3 ? shape[0] : 1;
    rows = shape.back();
    columns = axes_ == 1 ? 1 : members_ * shape.end()[-2];
    element_ = variable_.element;
    element_.single = element_.single && !decoding_->unpacks();
    type = element_.scalar();
    layout = axes_ == 1 ? Layout::column_major
                        : request.options.file_layout.value_or(layout_of(dataset_, variable_));
    choose_reader();
}

h5::Id Hdf5Input::memory_type() const {
    h5::Id number = element_.type_for(type);
    if (!variable_.row_member) {
        return number;
    }
    const auto length = static_cast<hsize_t>(rows);
    h5::Id record(H5Tcreate(H5T_COMPOUND, rows * size_of(type)));
    H5Tinsert(record, variable_.row_member->c_str(), 0, h5::Id(H5Tarray_create2(number, 1, &length)));
    return record;
}

void Hdf5Input::choose_reader() {
    const std::size_t axes = variable_.shape.size();
    const h5::Id stored_type(H5Dget_type(dataset_));
    if (variable_.row_member && !sources_.chunk.empty()) {
        sources_.chunk.push_back(rows);
    }
    if (!sources_.chunk.empty()) {
        chunk_rows = std::min(static_cast<Index>(sources_.chunk[axes - 1]), rows);
        chunk_columns =
            axes == 1
                ? 1
                : std::min(static_cast<Index>(sources_.chunk[0]) * (axes == 3 ? columns / members() : 1),
                           columns);
        // The chunk as it is stored, inflated and converted.
        buffer_bytes = 3 * size_of(type);
        std::ranges::for_each(std::span(sources_.chunk).first(axes),
                              [&](hsize_t length) { buffer_bytes *= static_cast<Index>(length); });
    }
    if (axes == 3) {
        chunk_rows = rows;
        chunk_columns = std::max(chunk_columns, columns / members());
    }
    chunk_rows = variable_.row_member ? rows : chunk_rows;
    if (H5Tequal(stored_type, memory_type()) <= 0) {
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

void Hdf5Input::read_values(Index row, Index column, Block into, int threads) const {
    if (raw_) {
        raw_->read(row, column, into, threads);
    } else if (codec_) {
        read_chunks(*codec_, row, column, into, threads);
    } else {
        read_with_library(row, column, into);
    }
    if (decoding_) {
        decoding_->apply(into, threads);
    }
}

void Hdf5Input::read_chunks(const ChunkCodec& codec, Index row, Index column, Block into, int threads) const {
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

void Hdf5Input::read_with_library(Index row, Index column, Block into) const {
    const h5::Lock lock;
    const h5::Id wanted_type = memory_type();
    const h5::Id space(H5Dget_space(dataset_));
    // A record is read whole, however little of it is wanted.
    const Index bytes = variable_.row_member ? library_piece_bytes * into.rows / rows : library_piece_bytes;
    for_each_piece(
        *this, {row, row + into.rows}, {column, column + into.columns}, bytes,
        [&](Span some_rows, Span some_columns) {
            std::vector<Span> axes{some_columns, some_rows};
            if (variable_.shape.size() == 3) {
                const Index across = columns / members();
                axes = {{some_columns.begin / across, some_columns.end / across}, {0, across}, some_rows};
            } else if (variable_.shape.size() == 1) {
                axes = {some_rows};
            } else if (variable_.row_member) {
                axes = {some_columns};
            }
            const Span read_rows = variable_.row_member ? Span{0, rows} : some_rows;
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
            const Buffer buffer(read_rows.size(), some_columns.size(), type);
            fill_zero(buffer.block());
            H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
            const h5::Id memory_space(
                H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
            if (H5Dread(dataset_, wanted_type, memory_space, space, H5P_DEFAULT, buffer.data()) < 0) {
                lock.require_sound_reads(label);
                fail<InputError>("{} is damaged or unreadable at or after {}: {}", label,
                                 position(some_rows.begin, some_columns.begin), h5::last_error());
            }
            copy(buffer.block().rows_in(some_rows.shifted(-read_rows.begin)),
                 into(some_rows.shifted(-row), some_columns.shifted(-column)));
        });
}

void Hdf5Input::require_written(const Options& options) const {
    const std::vector<Index>& shape = variable_.shape;
    const std::size_t last = shape.size() - 1;
    for (std::size_t axis = 0; axis + (variable_.row_member ? 1 : 0) <= last && !options.unwritten_zeros;
         ++axis) {
        const bool of_members = shape.size() == 3 && axis == 0;
        if (const auto index = sources_.coverage.first_unwritten(axis, shape[axis])) {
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

bool Hdf5Input::holds_booleans() const {
    const h5::Lock lock;
    return H5Tget_class(h5::Id(H5Dget_type(dataset_))) == H5T_ENUM ||
           h5::text_attribute(dataset_, "MATLAB_class") == "logical";
}

std::string Hdf5Input::recorded_shift() const {
    const h5::Lock lock;
    return h5::text_attribute(dataset_, "shift");
}

std::string Hdf5Input::gaps() const {
    return sources_.coverage.has_gaps
               ? "Parts of the dataset were never written and read as zeros: did its writer finish?"
               : "";
}

Labels Hdf5Input::labels(LineKind lines) const { return pandas_labels(*this, lines); }

std::vector<Variable> Hdf5Input::variables() const {
    const h5::Lock lock;
    return list_variables(file_, complex_axis_);
}

} // namespace tileinv
