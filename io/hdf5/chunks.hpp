// gzip chunks, moved raw so that all cores can inflate or deflate them.
#pragma once

#include "io/hdf5.hpp"

namespace tileinv {

class ChunkCodec {
public:
    /// Nothing, unless the dataset's only filters are shuffle and gzip.
    static std::optional<ChunkCodec> of(hid_t dataset);

    /// Leaves the plain values of the chunk at `corner` in `values`, which has their size. Returns false if
    /// HDF5 has to read it: it was never written, or is damaged.
    bool read(const hsize_t* corner, std::vector<std::byte>& values, std::vector<std::byte>& spare) const;
    /// For a dataset with both filters. It overwrites `values`.
    void write(const hsize_t* corner, std::vector<std::byte>& values) const;

private:
    hid_t dataset_ = H5I_INVALID_HID;
    Index element_bytes_ = 0;
    bool shuffled_ = false;
    bool deflated_ = false;
};

} // namespace tileinv
