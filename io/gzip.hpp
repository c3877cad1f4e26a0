#pragma once

#include "io/staging.hpp"

struct gzFile_s;

namespace tileinv {

/// A file's bytes in order, inflated if it is gzipped.
class GzipReader {
public:
    explicit GzipReader(const File& file);

    /// Returns how many there were, which is fewer only at the end. Damage is an InputError.
    Index read(void* into, Index bytes);
    /// Of the file that has been read.
    double fraction() const;

private:
    std::string shown_;
    Index size_;
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
};

/// For formats that are not read in order.
std::shared_ptr<File> inflated_copy(const File& file, const Options& options);

} // namespace tileinv
