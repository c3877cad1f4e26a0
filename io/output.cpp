#include "io/output.hpp"

#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>

namespace tileinv {

namespace {

constexpr Index metadata_allowance = Index{64} << 10;

fs::path with_ending(fs::path path, const char* ending) { return path += ending; }

/// Removes a file on the way out, unless it has been renamed.
struct Remover {
    fs::path path;
    explicit Remover(fs::path path) : path(std::move(path)) {}
    Remover(const Remover&) = delete;
    Remover& operator=(const Remover&) = delete;
    ~Remover() {
        std::error_code ignored;
        fs::remove(path, ignored);
    }
};

void copy_bytes(const File& from, const File& to, Span span) {
    std::vector<std::byte> bytes(span.size());
    from.read(span.begin, bytes.data(), span.size());
    to.write(span.begin, bytes.data(), span.size());
}

} // namespace

OutputFile::OutputFile(const Convention& convention, const MatrixInfo& matrix,
                       const std::vector<fs::path>& inputs, const Options& options)
    : RawMatrix(matrix, nullptr, 0), convention_(convention), path_(convention.location.file),
      overwrite_(options.overwrite), compress_(options.compress), shift_(describe_shift(options.shift)) {
    std::error_code error;
    path_ = fs::is_symlink(path_, error) ? fs::weakly_canonical(path_) : path_;
    partial_ = with_ending(path_, ".tileinv-partial");
    if (path_.filename().empty() || !fs::is_directory(folder_of(path_), error)) {
        fail<InputError>("cannot write {}: name a file in a folder that exists", path_.string());
    }
    for (const fs::path& file : inputs) {
        if (fs::equivalent(file, path_, error) || fs::equivalent(file, partial_, error)) {
            fail<InputError>("{} is an input, and is never overwritten: name another file for the output",
                             file.string());
        }
    }
    refuse_if_taken();
}

OutputFile::~OutputFile() {
    if (owns_partial_ && !keeps_partial_) {
        const Remover partial(partial_);
    }
}

void OutputFile::refuse_if_taken() const {
    const std::string shown = path_.string();
    std::error_code error;
    if (!fs::exists(path_, error)) {
        return;
    }
    if (!fs::is_regular_file(path_, error)) {
        fail<InputError>("{} is not a regular file: name another output", shown);
    }
    if (!overwrite_) {
        fail<InputError>("{} exists: name another output, or say --overwrite", shown);
    }
    if (fs::is_empty(path_, error)) {
        return;
    }
    const h5::Lock lock;
    const h5::Id file = h5::open_file(path_);
    if (!file.valid()) {
        fail<InputError>(
            "{} holds other data, not an HDF5 matrix, so --overwrite leaves it: name another output", shown);
    }
    if (const std::string other = data_beside(file, convention_.variable()); !other.empty()) {
        fail<InputError>("{} holds other data ({}), so --overwrite leaves it: name another output", shown,
                         other);
    }
}

std::vector<DiskNeed> OutputFile::needs() const {
    std::vector<DiskNeed> found{{"the output", partial_, value_bytes() + metadata_allowance}};
    if (compress_) {
        found.push_back(
            {"its compressed copy", with_ending(partial_, ".gzip"), value_bytes() + metadata_allowance});
    }
    return found;
}

void OutputFile::lock() {
    if (owns_partial_) {
        return;
    }
    file_ = File::locked(partial_);
    owns_partial_ = true;
    file_->take_access_of(path_);
}

Index OutputFile::reserve(int threads) {
    if (metadata_.valid()) {
        return offset_;
    }
    const Index bytes = value_bytes() + metadata_allowance;
    threads > 0 && is_in_ram(folder_of(partial_)) ? file_->reserve_mapped(bytes, threads)
                                                  : file_->reserve(bytes);
    const h5::Lock lock;
    const Remover name(with_ending(partial_, ".metadata"));
    create_afresh(name.path, fs::perms::owner_read | fs::perms::owner_write);
    metadata_ = convention_.create_file(name.path);
    metadata_bytes_ = std::make_unique<File>(name.path, O_RDONLY);
    dataset_ = convention_.create_dataset(metadata_, H5P_DEFAULT);
    offset_ = static_cast<Index>(H5Dget_offset(dataset_));
    return offset_;
}

void OutputFile::join(Index offset) {
    file_ = std::make_shared<File>(partial_, O_RDWR);
    offset_ = offset;
}

void OutputFile::add_metadata(const Report* report) {
    const h5::Lock lock;
    if (report != nullptr) {
        add_attributes(dataset_, *report, shift_);
    }
    if (convention_.add_objects) {
        convention_.add_objects(metadata_);
    }
    h5::check_write(H5Dclose(dataset_.release()), partial_);
    h5::close_file(std::move(metadata_), partial_);
    const Index end = metadata_bytes_->size();
    copy_bytes(*metadata_bytes_, *file_, {0, offset_});
    copy_bytes(*metadata_bytes_, *file_, {offset_ + value_bytes(), end});
    file_->resize(end);
}

void OutputFile::compress_into(const fs::path& path, const Report* report, int threads) const {
    std::optional<h5::Lock> lock(std::in_place);
    // A chunk is whole columns, or whole members of a stack.
    std::vector<hsize_t> chunk = convention_.shape;
    const Index slabs =
        static_cast<Index>(chunk[0]) == rows * columns && columns == 1 ? 1 : static_cast<Index>(chunk[0]);
    const Index slab_columns = columns / slabs;
    const Index step = std::clamp<Index>(parallel_grain * slabs / value_bytes(), 1, slabs);
    chunk[0] = chunk[0] / slabs * step;
    const h5::Id creation(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, 1);
    h5::Id file = convention_.create_file(path);
    h5::Id dataset = convention_.create_dataset(file, creation);
    const ChunkCodec codec = ChunkCodec::of(dataset).value_or(ChunkCodec{});
    lock.reset();

    parallel_for(threads, ceil_div(slabs, step), [&](Index index) {
        const Span span =
            Span{index * step * slab_columns, (index + 1) * step * slab_columns}.within({0, columns});
        std::vector<std::byte> values(step * slab_columns * rows * size_of(type));
        read(0, span.begin, Block::packed(values.data(), rows, span.size(), type), 1);
        const std::array<hsize_t, 4> corner{static_cast<hsize_t>(index * step)};
        codec.write(corner.data(), values);
    });

    lock.emplace();
    if (report != nullptr) {
        add_attributes(dataset, *report, shift_);
    }
    h5::check_write(H5Dclose(dataset.release()), path);
    h5::close_file(std::move(file), path);
}

void OutputFile::finish_file(const File& whole) const {
    const std::string header = convention_.header();
    whole.write(0, header.data(), std::ssize(header));
    whole.take_access_of(path_);
    whole.sync();
}

void OutputFile::take_name(const fs::path& whole) {
    std::string obstacle;
    std::error_code error;
    try {
        refuse_if_taken();
        fs::rename(whole, path_, error);
        obstacle = error ? fmt::format("could not rename {} to {}: {}", whole.string(), path_.string(),
                                       error.message())
                         : "";
    } catch (const InputError& taken) {
        obstacle = taken.what();
    }
    if (obstacle.empty()) {
        return;
    }
    // The result is whole and checked, so it stays, under a name that no later run takes.
    fs::path kept = with_ending(path_, ".tileinv-result");
    for (int count = 2; fs::exists(fs::symlink_status(kept, error)); ++count) {
        kept = path_.string() + fmt::format(".tileinv-result{}", count);
    }
    fs::rename(whole, kept, error);
    owns_partial_ = whole != partial_;
    fail<ResourceError>("{}. The finished result is in {}", obstacle, (error ? whole : kept).string());
}

std::string OutputFile::publish(const Report* report, int threads) {
    std::string remark;
    fs::path whole = partial_;
    if (compress_) {
        whole = with_ending(partial_, ".gzip");
        try {
            create_afresh(whole, fs::status(partial_).permissions());
            compress_into(whole, report, threads);
            finish_file(File(whole, O_RDWR | O_NOFOLLOW));
        } catch (const ResourceError& error) {
            const Remover unfinished(std::exchange(whole, partial_));
            remark = fmt::format("the result is not compressed: {}", error.what());
        }
    }
    if (whole == partial_) {
        add_metadata(report);
        finish_file(*file_);
    }
    take_name(whole);
    owns_partial_ = whole != partial_;
    keeps_partial_ = false;
    sync_folder(folder_of(path_));
    return remark;
}

} // namespace tileinv
