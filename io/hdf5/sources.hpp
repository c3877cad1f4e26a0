#pragma once

#include "io/hdf5/coverage.hpp"
#include "io/hdf5/decoding.hpp"

namespace tileinv {

/// Where a dataset's values really lie.
struct Sources {
    std::vector<fs::path> files;
    /// The largest chunk that has to be decompressed whole, with an axis for each of the dataset's.
    std::vector<hsize_t> chunk;
    Coverage coverage{0};
};

/// Refuses what HDF5 would fail on late or read as zeros: missing filters, and absent or short sources of
/// virtual and external datasets. The sources' fill values go into `decoding`.
Sources inspect_sources(hid_t dataset, const std::string& label, Decoding& decoding);

/// The well-known compression filters that are installed, or those that are not.
std::vector<std::string> filter_names(bool installed);

/// Opens a dataset so that its external files are found beside its own.
h5::Id open_dataset(hid_t file, const std::string& path);

} // namespace tileinv
