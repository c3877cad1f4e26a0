#include "io/text/stream.hpp"

#include "tiles/text.hpp"

#include <iconv.h>

namespace tileinv {

namespace {

/// A row of 300,000 full numbers fits. A longer line can only be a list of all the values.
constexpr std::size_t longest_line = 8 << 20;
constexpr std::size_t folded_line = 32 << 10;
/// A quotation mark that is not closed within this many bytes is an ordinary letter.
constexpr std::size_t longest_quotation = 1 << 20;

/// Past the last line's end, or 0. A carriage return at the very end may be half of one.
std::size_t end_of_lines(std::string_view text) {
    const std::size_t feed = text.rfind('\n');
    return (feed != std::string::npos ? feed : text.substr(0, text.size() - 1).find_last_of("\r\f")) + 1;
}

/// Likewise, but not within quotation marks, where a label may hold a line break.
std::size_t end_of_rows(std::string_view text) {
    std::size_t end = end_of_lines(text);
    if (text.find('"') >= end) {
        return end;
    }
    for (auto quotes = std::ranges::count(text.substr(0, end), '"'); quotes % 2 != 0;) {
        const std::size_t earlier = text.find_last_of("\r\n", text.rfind('"', end - 1)) + 1;
        if (text.size() - earlier > longest_quotation) {
            break;
        }
        quotes -= std::ranges::count(text.substr(earlier, end - earlier), '"');
        end = earlier;
    }
    return end;
}

} // namespace

TextStream::TextStream(const File& file) : shown_(file.path()), reader_(file) {
    append(pending_, 4);
    if (pending_.starts_with("\xef\xbb\xbf")) {
        pending_.erase(0, 3);
    } else if (pending_.starts_with("\xff\xfe") || pending_.starts_with("\xfe\xff")) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if (reinterpret_cast<std::intptr_t>(converter) == -1) {
            fail<InputError>("{} is UTF-16 text, which this system cannot convert: save it as UTF-8", shown_);
        }
        from_utf16_.reset(converter, iconv_close);
        undecoded_ = std::exchange(pending_, "");
        ended_ = false;
    }
}

bool TextStream::append(std::string& text, Index bytes) {
    if (ended_) {
        return false;
    }
    std::string& target = from_utf16_ ? undecoded_ : text;
    const Index before = std::ssize(target);
    target.resize(before + bytes);
    const Index count = reader_.read(&target[before], bytes);
    target.resize(before + count);
    ended_ = count < bytes;
    if (from_utf16_) {
        decode_utf16(text);
    }
    return !ended_;
}

void TextStream::decode_utf16(std::string& text) {
    char* from = undecoded_.data();
    std::size_t left = undecoded_.size();
    std::size_t room = 2 * left;
    text.resize(text.size() + room);
    char* to = text.data() + text.size() - room;
    // A letter that is cut short waits for the next bytes.
    if (iconv(from_utf16_.get(), &from, &left, &to, &room) == SIZE_MAX && (errno != EINVAL || ended_)) {
        fail<InputError>("{} is truncated or damaged: it starts as UTF-16 text, but is not that throughout",
                         shown_);
    }
    text.resize(text.size() - room);
    undecoded_.erase(0, undecoded_.size() - left);
}

std::size_t TextStream::fold(std::string& line) {
    folds_ = true;
    std::size_t end = 0;
    while (line.size() - end > folded_line) {
        const std::string_view part = std::string_view(line).substr(end, folded_line);
        std::size_t found = std::string::npos;
        for (const char separator : {';', '\t', ' ', ','}) {
            found = found == std::string::npos ? part.rfind(separator) : found;
        }
        if (found == std::string::npos) {
            fail<InputError>("{} is not a table of numbers: it has over {} bytes without a separator", shown_,
                             folded_line);
        }
        line[end + found] = line_fold;
        end += found + 1;
    }
    return end;
}

bool TextStream::next(std::string& piece, Index bytes) {
    piece = pending_;
    pending_.clear();
    for (Index more = std::max<Index>(bytes - std::ssize(piece), 256); append(piece, more);
         more = std::max(std::ssize(piece), bytes)) {
        std::size_t end = end_of_rows(piece);
        if (end == 0 && piece.size() > (folds_ ? folded_line : longest_line)) {
            end = fold(piece);
        }
        if (end > 0) {
            pending_ = std::string_view(piece).substr(end);
            piece.resize(end);
            return true;
        }
    }
    if (piece.empty()) {
        return false;
    }
    piece += '\n';
    return true;
}

} // namespace tileinv
