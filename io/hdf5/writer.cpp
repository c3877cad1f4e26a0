#include "io/hdf5/writer.hpp"

#include "io/convention.hpp"
#include "io/hdf5/append.hpp"
#include "io/hdf5/chunks.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>

namespace tileinv {

namespace {

/// HDF5's metadata is made apart and copied in last, so a killed run leaves none to be damaged.
class Hdf5Output final : public OutputFile {
public:
    Hdf5Output(const Convention& convention, const MatrixInfo& matrix, const Options& options)
        : OutputFile(convention.location.file, matrix, options), convention_(convention),
          compress_(options.compress), append_(options.append), shift_(describe_shift(options.shift)) {}

    std::vector<DiskNeed> needs() const override;

private:
    bool adds_to_file() const override { return append_; }
    void require_nothing_lost() const override;
    Index start() override;
    Finished finish(const Report* report, int threads) override;
    void put_in_place(const fs::path& whole, std::error_code& error) const override;

    /// Of the file that the result is added to, if there is one.
    Index existing_bytes() const;
    void complete(h5::Id file, h5::Id dataset, const Report* report, const fs::path& path) const;
    void add_metadata(const Report* report);
    void compress_into(const fs::path& path, const Report* report, int threads) const;
    void finish_file(const File& whole) const;

    Convention convention_;
    bool compress_;
    bool append_;
    std::string shift_;
    std::unique_ptr<File> metadata_bytes_;
    h5::Id metadata_;
    h5::Id dataset_;
};

Index Hdf5Output::existing_bytes() const {
    return append_ && fs::exists(path()) ? static_cast<Index>(fs::file_size(path())) : 0;
}

void Hdf5Output::require_nothing_lost() const {
    if (append_) {
        require_appendable(path(), convention_.variable());
        return;
    }
    const h5::Lock lock;
    const h5::Id file = h5::open_file(path());
    // An earlier file of tileinv's own has that group beside its values.
    const bool is_own =
        file.valid() && convention_.add_objects && h5::attributes_of(file).empty() &&
        std::ranges::is_permutation(h5::members_of(file),
                                    std::array{convention_.own_group, convention_.variable().substr(1)});
    const std::string other = is_own         ? ""
                              : file.valid() ? data_beside(file, convention_.variable())
                                             : "not an HDF5 matrix";
    lock.require_sound_reads(path());
    if (!other.empty()) {
        refuse_other_data(other);
    }
}

std::vector<DiskNeed> Hdf5Output::needs() const {
    std::vector<DiskNeed> found = OutputFile::needs();
    const Index bytes = found[0].bytes;
    if (compress_) {
        found.push_back({"its compressed copy", with_ending(partial(), ".gzip"), bytes});
    }
    if (existing_bytes() > 0) {
        found.push_back({"a copy of the file that it is added to", with_ending(partial(), ".joined"),
                         existing_bytes() + bytes});
    }
    return found;
}

Index Hdf5Output::start() {
    const h5::Lock lock;
    const Remover name(with_ending(partial(), ".metadata"));
    create_afresh(name.path, fs::perms::owner_read | fs::perms::owner_write);
    metadata_ = convention_.create_file(name.path);
    metadata_bytes_ = std::make_unique<File>(name.path, O_RDONLY);
    dataset_ = convention_.create_dataset(metadata_, H5P_DEFAULT);
    return static_cast<Index>(H5Dget_offset(dataset_));
}

void Hdf5Output::complete(h5::Id file, h5::Id dataset, const Report* report, const fs::path& path) const {
    const h5::Lock lock;
    if (report != nullptr) {
        add_attributes(dataset, *report, shift_);
    }
    if (convention_.add_objects) {
        convention_.add_objects(file);
    }
    h5::check_write(H5Dclose(dataset.release()), path);
    h5::close_file(std::move(file), path);
}

void Hdf5Output::add_metadata(const Report* report) {
    complete(std::move(metadata_), std::move(dataset_), report, partial());
    const Index end = metadata_bytes_->size();
    copy_bytes(*metadata_bytes_, *file_, {0, offset_});
    copy_bytes(*metadata_bytes_, *file_, {offset_ + value_bytes(), end});
    file_->resize(end);
}

void Hdf5Output::compress_into(const fs::path& path, const Report* report, int threads) const {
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
    complete(std::move(file), std::move(dataset), report, path);
}

void Hdf5Output::finish_file(const File& whole) const {
    const std::string header = convention_.header();
    whole.write(0, header.data(), std::ssize(header));
    save(whole);
}

OutputFile::Finished Hdf5Output::finish(const Report* report, int threads) {
    std::string remark;
    fs::path whole = partial();
    if (compress_) {
        whole = with_ending(partial(), ".gzip");
        try {
            create_afresh(whole, fs::status(partial()).permissions());
            compress_into(whole, report, threads);
            finish_file(File(whole, O_RDWR | O_NOFOLLOW));
        } catch (const ResourceError& error) {
            const Remover unfinished(std::exchange(whole, partial()));
            remark = fmt::format("the result is not compressed: {}", error.what());
        }
    }
    if (whole == partial()) {
        add_metadata(report);
        finish_file(*file_);
    }
    return {whole, remark};
}

void Hdf5Output::put_in_place(const fs::path& whole, std::error_code& error) const {
    if (existing_bytes() == 0) {
        OutputFile::put_in_place(whole, error);
        return;
    }
    append_variable(whole, convention_.variable(), path(), with_ending(partial(), ".joined"));
    const Remover added(whole);
}

} // namespace

std::unique_ptr<OutputFile> open_hdf5_output(const Convention& convention, const MatrixInfo& matrix,
                                             const Options& options) {
    return std::make_unique<Hdf5Output>(convention, matrix, options);
}

} // namespace tileinv
