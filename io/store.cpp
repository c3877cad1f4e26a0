#include "io/store.hpp"

#include "io/element.hpp"
#include "tiles/buffer.hpp"
#include "tiles/checksum.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <fcntl.h>

#include <atomic>

namespace tileinv {

namespace {

constexpr Index page_bytes = 4096;
/// Each thread has this much in the page cache at a time, and enough of them keep a disk busy.
constexpr Index piece_bytes = 8 * parallel_grain;
constexpr int most_threads = 8;

Index number_attribute(hid_t file, const char* name) {
    const std::vector<double> values = h5::numbers_attribute(file, name);
    return values.empty() ? 0 : static_cast<Index>(values[0]);
}

/// Much faster than the cache, but for whole pages only. Returns false for the last page of the file, and if
/// the file system has stricter rules. A real fault then shows when the cache is asked.
bool read_directly(const File& direct, Span bytes, Block into) {
    constexpr Index largest_page = Index{64} << 10;
    const Span pages{bytes.begin / largest_page * largest_page, round_up(bytes.end, largest_page)};
    if (pages.end > direct.size()) {
        return false;
    }
    const Buffer buffer(std::max(pages.size(), piece_bytes)); // large ones are aligned to pages
    try {
        direct.read(pages.begin, buffer.data(), pages.size());
    } catch (const ResourceError&) {
        return false;
    }
    copy(Block::packed(buffer.data() + (bytes.begin - pages.begin), into.rows, into.columns, into.type),
         into);
    return true;
}

} // namespace

Store::Store(const fs::path& path) : file_(File::locked(path)) {
    const h5::Lock lock;
    const h5::Id file = h5::open_locked_file(path);
    const Index version = number_attribute(file, "format_version");
    if (version > format_version) {
        fail<InputError>(
            "{} is a checkpoint of format {}, from a newer tileinv: resume with that, or delete it",
            path.string(), version);
    }
    const std::string job = h5::text_attribute(file, "job");
    if (version == format_version && !job.empty()) {
        header_ = {number_attribute(file, "n"), number_attribute(file, "tile_width"),
                   h5::text_attribute(file, "dtype"), h5::text_attribute(file, "structure"),
                   std::strtoull(job.c_str(), nullptr, 16)};
    }
    lock.require_sound_reads(path);
    damaged_ = !header_ && file_->size() > 0;
    try {
        direct_ = std::make_unique<File>(path, O_RDONLY | O_DIRECT);
    } catch (const ResourceError&) {
        direct_.reset(); // this file system has no direct I/O
    }
}

Index Store::bytes_for(const Tiling& tiling, const Contents& contents) {
    Index bytes = 16 * page_bytes + 24 * tiling.height() + 16 * tiling.count() * std::ssize(contents);
    for (const std::vector<Index>& tiles : std::span(contents).first(contents.size() - 1)) {
        for (const Index tile : tiles) {
            bytes += tiling.bytes(tile) + page_bytes;
        }
    }
    return bytes;
}

bool Store::find_offsets(const Contents& contents, bool create) {
    const h5::Lock lock;
    // HDF5 1.8's format has checksums on its metadata.
    h5::Id file = create ? h5::create_file(path(), H5P_DEFAULT, H5F_LIBVER_V18, page_bytes)
                         : h5::open_locked_file(path());
    bool whole = true;
    const auto place = [&](const std::string& name, hid_t type, const std::vector<hsize_t>& shape) {
        const h5::Id dataset = create ? h5::create_dataset(file, name, type, shape)
                                      : h5::Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
        whole = whole && dataset.valid() && h5::shape_of(dataset) == shape;
        return static_cast<Index>(H5Dget_offset(dataset));
    };
    const auto n = static_cast<hsize_t>(tiling_->height());
    records_ =
        place("records", H5T_NATIVE_UINT64, {contents.size(), static_cast<hsize_t>(tiling_->count()), 2});
    pivot_rows_ = place("pivot_rows", H5T_NATIVE_INT64, {n});
    pivot_values_ = place("pivot_values", Element{}.type_for(Scalar::complex128), {n});
    offsets_.assign(contents.size() - 1, std::vector<Index>(tiling_->count()));
    for (std::size_t sweep = 0; sweep < offsets_.size(); ++sweep) {
        for (const Index index : contents[sweep]) {
            const Tile& tile = (*tiling_)[index];
            offsets_[sweep][index] =
                place(fmt::format("sweep{}/tile{}", sweep, index), Element{}.type_for(tiling_->type()),
                      {static_cast<hsize_t>(tile.columns.size()), static_cast<hsize_t>(tile.rows.size())});
        }
    }
    lock.require_sound_reads(path());
    if (create) {
        h5::set_attribute(file, "format_version", H5T_NATIVE_INT64, &format_version);
        h5::set_attribute(file, "n", H5T_NATIVE_INT64, &current_.n);
        h5::set_attribute(file, "tile_width", H5T_NATIVE_INT64, &current_.tile_width);
        h5::set_attribute(file, "dtype", current_.type);
        h5::set_attribute(file, "structure", current_.structure);
        h5::set_attribute(file, "job", fmt::format("{:016x}", current_.job));
        h5::close_file(std::move(file), path());
    }
    return whole;
}

bool Store::open(const Header& header, const Tiling& tiling, const Contents& contents) {
    current_ = header;
    tiling_ = &tiling;
    if (header_ == header && find_offsets(contents, false)) {
        return true;
    }
    damaged_ = damaged_ || header_ == header;
    header_.reset();
    find_offsets(contents, true);
    header_ = header;
    sync();
    sync_folder(folder_of(path()));
    return false;
}

void Store::reserve() const { file_->reserve(file_->size()); }

void Store::remove() const {
    std::error_code ignored;
    fs::remove(path(), ignored);
}

Index Store::record_offset(Index sweep, Index tile) const {
    return records_ + (sweep * tiling_->count() + tile) * Index{sizeof(Record)};
}

std::uint64_t Store::seal(Index sweep, Index tile, std::uint64_t values, Pivots pivots) const {
    const std::array<std::uint64_t, 3> identity{values, static_cast<std::uint64_t>(sweep),
                                                static_cast<std::uint64_t>(tile)};
    const std::uint64_t first = checksum(std::as_bytes(std::span(identity)), current_.job);
    return checksum(std::as_bytes(pivots.values), checksum(std::as_bytes(pivots.rows), first));
}

Store::State Store::state(Index sweep, Index tile, Pivots pivots) const {
    Record stored{};
    file_->read(record_offset(sweep, tile), &stored, sizeof(stored));
    if (stored == Record{}) {
        return State::absent;
    }
    const Index first = (*tiling_)[tile].columns.begin;
    file_->read(pivot_rows_ + 8 * first, pivots.rows.data(), 8 * std::ssize(pivots.rows));
    file_->read(pivot_values_ + 16 * first, pivots.values.data(), 16 * std::ssize(pivots.values));
    return stored[1] == seal(sweep, tile, stored[0], pivots) ? State::finished : State::damaged;
}

void Store::record(Index sweep, Index tile, std::uint64_t values, Pivots pivots) const {
    const Index first = (*tiling_)[tile].columns.begin;
    file_->write(pivot_rows_ + 8 * first, pivots.rows.data(), 8 * std::ssize(pivots.rows));
    file_->write(pivot_values_ + 16 * first, pivots.values.data(), 16 * std::ssize(pivots.values));
    // This also saves the record before. A power cut can lose only the newest.
    sync();
    const Record stored{values, seal(sweep, tile, values, pivots)};
    file_->write(record_offset(sweep, tile), &stored, sizeof(stored));
}

std::uint64_t Store::recorded_checksum(Index sweep, Index tile) const {
    std::uint64_t values = 0;
    file_->read(record_offset(sweep, tile), &values, sizeof(values));
    return values;
}

void Store::withdraw(Index sweep, Index tile) const {
    const Record none{};
    file_->write(record_offset(sweep, tile), &none, sizeof(none));
}

template <class Move>
std::uint64_t Store::stream(Index sweep, Index tile, Block block, int threads, const Move& move) const {
    const Block values = block.rows_in((*tiling_)[tile].rows);
    RawMatrix stored({.rows = values.rows, .columns = values.columns, .type = values.type}, file_,
                     offsets_[sweep][tile]);
    const std::vector<Span> pieces = split({0, values.columns}, ceil_div(piece_bytes, values.column_bytes()));
    std::atomic<std::uint64_t> sum = 0;
    parallel_for(std::min(threads, most_threads), std::ssize(pieces), [&](Index index) {
        const Span piece = pieces[index];
        move(stored, piece.begin, values.columns_in(piece));
        sum += checksum(values.columns_in(piece), values.type, piece.begin, 1);
        file_->uncache(stored.bytes_of(piece));
    });
    // Large pages of the cache straddle pieces, and tiles too.
    const Span all = stored.bytes_of({0, values.columns});
    file_->uncache({std::max<Index>(all.begin - piece_bytes, 0), all.end});
    return sum;
}

std::uint64_t Store::write(Index sweep, Index tile, Block block, int threads) const {
    return stream(sweep, tile, block, threads,
                  [](Matrix& stored, Index column, Block part) { stored.write(0, column, part, 1); });
}

std::uint64_t Store::read(Index sweep, Index tile, Block block, int threads) const {
    return stream(sweep, tile, block, threads, [&](RawMatrix& stored, Index column, Block part) {
        const bool is_worthwhile = direct_ && part.bytes() >= parallel_grain;
        if (!is_worthwhile ||
            !read_directly(*direct_, stored.bytes_of({column, column + part.columns}), part)) {
            stored.read(0, column, part, 1);
        }
    });
}

} // namespace tileinv
