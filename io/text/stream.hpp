#pragma once

#include "io/gzip.hpp"

namespace tileinv {

/// Stands for a separator at which an overlong line was broken. It ends a row, but no line is counted.
constexpr char line_fold = '\f';

/// A text file in pieces of whole lines. It may be gzipped, and in UTF-16 if it starts with that mark.
class TextStream {
public:
    explicit TextStream(const File& file);

    /// Leaves about `bytes` in `piece`, which then ends with a line's end. Returns false if none are left.
    bool next(std::string& piece, Index bytes);
    /// The next piece starts with these lines.
    void put_back(std::string_view lines) { pending_.insert(0, lines); }
    double fraction() const { return reader_.fraction(); }
    const std::string& shown() const { return shown_; }

private:
    /// Returns false at the end of the file.
    bool append(std::string& text, Index bytes);
    void decode_utf16(std::string& text);
    std::size_t fold(std::string& line);

    std::string shown_;
    GzipReader reader_;
    std::string pending_;
    bool ended_ = false;
    bool folds_ = false;
    std::shared_ptr<void> from_utf16_;
    std::string undecoded_;
};

} // namespace tileinv
