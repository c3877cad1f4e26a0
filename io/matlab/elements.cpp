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
    // Version 4 starts with a small number, and version 5 with text.
    const bool is_version_4 = file_->read_up_to(0, 4).find('\0') != std::string::npos;
    for (Index offset = is_version_4 ? 0 : header_bytes; offset != file_->size();
         offset = elements_.back().bytes.end) {
        const std::optional<Element> element =
            is_version_4 ? version_4_element(offset) : version_5_element(offset);
        if (!element || element->bytes.end > file_->size()) {
            fail<InputError>(
                "{} is a truncated or damaged MATLAB file: variable {}, at byte {}, is not whole", shown_,
                count() + 1, offset);
        }
        elements_.push_back(*element);
    }
}

// Five integers: a type whose tens give the size of a value, the rows, the columns, 1 if it is complex, and
// the length of its name.
std::optional<MatlabElements::Element> MatlabElements::version_4_element(Index offset) const {
    const std::string head = file_->read_up_to(offset, 20);
    if (head.size() < 20) {
        return std::nullopt;
    }
    const bool swapped = load<std::uint32_t>(head.data(), false) > 9999;
    const auto field = [&](Index index) {
        return static_cast<double>(load<std::uint32_t>(&head[4 * index], swapped));
    };
    constexpr std::array sizes{8, 4, 4, 2, 2, 1};
    const std::size_t kind = static_cast<std::size_t>(field(0)) / 10 % 10;
    if (kind >= sizes.size()) {
        return std::nullopt;
    }
    const double bytes = 20 + field(4) + field(1) * field(2) * (field(3) != 0 ? 2 : 1) * sizes.at(kind);
    return Element{{offset, offset + static_cast<Index>(std::min(bytes, 0x1p60))}, false};
}

std::optional<MatlabElements::Element> MatlabElements::version_5_element(Index offset) const {
    const std::string tag = file_->read_up_to(offset, tag_bytes);
    if (std::ssize(tag) < tag_bytes) {
        return std::nullopt;
    }
    const bool swapped =
        load<std::uint16_t>(file_->read_up_to(header_bytes - 2, 2).data(), false) != ('M' << 8 | 'I');
    const auto kind = load<std::uint32_t>(tag.data(), swapped);
    const Element element{{offset + tag_bytes, offset + tag_bytes + load<std::uint32_t>(&tag[4], swapped)},
                          kind == compressed_tag};
    return kind == matrix_tag || kind == compressed_tag ? std::optional(element) : std::nullopt;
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
