#include "io/gzip.hpp"

#include "tiles/text.hpp"

#include <zlib.h>

namespace tileinv {

GzipReader::GzipReader(const File& file)
    : shown_(file.path()), size_(file.size()), stream_(gzopen(file.open_name().c_str(), "rbe"), gzclose) {
    if (!stream_) {
        fail<ResourceError>("could not open {}: {}", shown_, std::generic_category().message(errno));
    }
}

Index GzipReader::read(void* into, Index bytes) {
    const auto count = static_cast<Index>(gzfread(into, 1, bytes, stream_.get()));
    int status = Z_OK;
    gzerror(stream_.get(), &status);
    if (status == Z_ERRNO) {
        fail<ResourceError>("could not read {}: {}", shown_, std::generic_category().message(errno));
    }
    if (status != Z_OK) {
        fail<InputError>("{} is {}: its gzip stream fails at or before byte {}. Copy or write it again",
                         shown_, status == Z_BUF_ERROR ? "truncated" : "damaged", gzoffset(stream_.get()));
    }
    return count;
}

double GzipReader::fraction() const {
    return static_cast<double>(gzoffset(stream_.get())) / static_cast<double>(size_);
}

std::shared_ptr<File> inflated_copy(const File& file, const Options& options) {
    Staging staging(options);
    Spool spool(options);
    GzipReader reader(file);
    std::vector<char> buffer(64 << 10);
    while (const Index count = reader.read(buffer.data(), std::ssize(buffer))) {
        spool.append(buffer.data(), count);
        staging.progress(reader.fraction());
    }
    return spool.file();
}

} // namespace tileinv
