#include "io/matlab/elements.hpp"

#include "io/binary/encoding.hpp"
#include "io/staging.hpp"
#include "tiles/text.hpp"

#include <zlib.h>

namespace tileinv {

namespace {

constexpr Index header_bytes = 128;
constexpr Index tag_bytes = 8;
constexpr std::uint32_t matrix_tag = 14;
constexpr std::uint32_t compressed_tag = 15;
constexpr Index buffer_bytes = 64 << 10;

} // namespace

MatlabElements::MatlabElements(SharedFile file, std::string shown)
    : file_(std::move(file)), shown_(std::move(shown)) {
    const bool swapped =
        load<std::uint16_t>(file_->read_up_to(header_bytes - 2, 2).c_str(), false) != ('M' << 8 | 'I');
    for (Index offset = header_bytes; offset < file_->size(); offset = elements_.back().bytes.end) {
        std::string tag = file_->read_up_to(offset, tag_bytes);
        tag.resize(tag_bytes);
        const auto kind = load<std::uint32_t>(tag.data(), swapped);
        const Span bytes{offset + tag_bytes, offset + tag_bytes + load<std::uint32_t>(&tag[4], swapped)};
        if (bytes.end > file_->size() || (kind != matrix_tag && kind != compressed_tag)) {
            fail<InputError>("{} is truncated or damaged: variable {}, at byte {}, is not whole", shown_,
                             count() + 1, offset);
        }
        elements_.push_back({bytes, kind == compressed_tag});
    }
}

MatlabElements::Plain MatlabElements::plain(Index index, const Options& options) const {
    const auto [bytes, compressed] = elements_.at(index);
    if (!compressed) {
        return {file_, bytes.size()};
    }
    Staging staging(options);
    Spool spool(options);
    spool.append(file_->read_up_to(0, header_bytes).data(), header_bytes);
    z_stream stream{};
    if (inflateInit(&stream) != Z_OK) {
        throw std::bad_alloc();
    }
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
    std::vector<Bytef> stored(buffer_bytes);
    std::vector<Bytef> inflated(buffer_bytes);
    for (int status = Z_OK; status != Z_STREAM_END;) {
        const Index done = bytes.begin + static_cast<Index>(stream.total_in);
        if (stream.avail_in == 0) {
            stream.next_in = stored.data();
            stream.avail_in = std::min(buffer_bytes, bytes.end - done);
            file_->read(done, stored.data(), stream.avail_in);
        }
        stream.next_out = inflated.data();
        stream.avail_out = buffer_bytes;
        status = inflate(&stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END) {
            fail<InputError>("{} is damaged: variable {} cannot be inflated after byte {}", shown_, index + 1,
                             done);
        }
        spool.append(inflated.data(), buffer_bytes - stream.avail_out);
        staging.progress(static_cast<double>(stream.total_in) / static_cast<double>(bytes.size()));
    }
    return {spool.file(), spool.size()};
}

} // namespace tileinv
