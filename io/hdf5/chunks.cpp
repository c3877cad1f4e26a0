#include "io/hdf5/chunks.hpp"

#include <zlib.h>

namespace tileinv {

namespace {

/// The shuffle filter stores each element's first bytes together, then their second bytes, and so on.
template <Index size, bool gathering>
TILEINV_VECTORIZED void shuffle(const std::byte* __restrict from, std::byte* __restrict to, Index count) {
    for (Index element = 0; element < count; ++element) {
        for (Index byte = 0; byte < size; ++byte) {
            to[gathering ? byte * count + element : element * size + byte] =
                from[gathering ? element * size + byte : byte * count + element];
        }
    }
}

template <bool gathering>
void shuffle(std::vector<std::byte>& values, std::vector<std::byte>& spare, Index size) {
    spare.resize(values.size());
    const auto routine = size == 4   ? shuffle<4, gathering>
                         : size == 8 ? shuffle<8, gathering>
                                     : shuffle<16, gathering>;
    routine(values.data(), spare.data(), std::ssize(values) / size);
    values.swap(spare);
}

Bytef* zlib_bytes(std::vector<std::byte>& bytes) { return reinterpret_cast<Bytef*>(bytes.data()); }

} // namespace

std::optional<ChunkCodec> ChunkCodec::of(hid_t dataset) {
    const h5::Id creation(H5Dget_create_plist(dataset));
    unsigned options = 0;
    if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_chunk_opts(creation, &options) < 0 || options != 0) {
        return std::nullopt;
    }
    std::vector<H5Z_filter_t> filters(H5Pget_nfilters(creation));
    for (unsigned index = 0; index < filters.size(); ++index) {
        filters[index] = H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    }
    ChunkCodec codec;
    codec.dataset_ = dataset;
    codec.element_bytes_ = static_cast<Index>(H5Tget_size(h5::Id(H5Dget_type(dataset))));
    codec.shuffled_ = !filters.empty() && filters.front() == H5Z_FILTER_SHUFFLE;
    codec.deflated_ = !filters.empty() && filters.back() == H5Z_FILTER_DEFLATE;
    const int known = (codec.shuffled_ ? 1 : 0) + (codec.deflated_ ? 1 : 0);
    return std::ssize(filters) == known ? std::optional(codec) : std::nullopt;
}

bool ChunkCodec::read(const hsize_t* corner, std::vector<std::byte>& values,
                      std::vector<std::byte>& spare) const {
    {
        const h5::Lock lock;
        hsize_t stored = 0;
        if (H5Dget_chunk_storage_size(dataset_, corner, &stored) < 0 || stored == 0 ||
            (deflated_ ? stored > compressBound(values.size()) : stored != values.size())) {
            return false;
        }
        std::vector<std::byte>& target = deflated_ ? spare : values;
        target.resize(stored);
        std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
        std::size_t room = stored;
        const herr_t status =
            H5Dread_chunk2(dataset_, H5P_DEFAULT, corner, &skipped_filters, target.data(), &room);
#else
        const herr_t status = H5Dread_chunk(dataset_, H5P_DEFAULT, corner, &skipped_filters, target.data());
#endif
        if (status < 0 || skipped_filters != 0) {
            return false;
        }
    }
    uLongf size = values.size();
    if (deflated_ && (uncompress(zlib_bytes(values), &size, zlib_bytes(spare), spare.size()) != Z_OK ||
                      size != values.size())) {
        return false;
    }
    if (shuffled_) {
        shuffle<false>(values, spare, element_bytes_);
    }
    return true;
}

void ChunkCodec::write(const hsize_t* corner, std::vector<std::byte>& values) const {
    std::vector<std::byte> spare;
    shuffle<true>(values, spare, element_bytes_);
    uLongf size = compressBound(values.size());
    spare.resize(size);
    if (compress2(zlib_bytes(spare), &size, zlib_bytes(values), values.size(), 1) != Z_OK) {
        throw std::bad_alloc();
    }
    const h5::Lock lock;
    const fs::path file = h5::file_of(dataset_);
    h5::check_write(H5Dwrite_chunk(dataset_, H5P_DEFAULT, 0, corner, size, spare.data()), file);
}

} // namespace tileinv
