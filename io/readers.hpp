// Each format's reader. One whose library a build lacks is left out of it.
#pragma once

#include "io/array.hpp"

namespace tileinv {

using SharedFile = std::shared_ptr<File>;

Array read_npy(const SharedFile& file, const InputRequest& request);
Array read_npz(const SharedFile& file, const InputRequest& request);
/// Bare values, Fortran's sequential records, and GCTA's .grm.bin.
Array read_binary(const SharedFile& file, const InputRequest& request);
/// Before version 7.3, which is HDF5.
Array read_matlab(const SharedFile& file, const InputRequest& request);
Array read_fits(const SharedFile& file, const InputRequest& request);

// These two inflate a gzipped file as they go.
Array read_text(const SharedFile& file, const InputRequest& request);
Array read_matrix_market(const SharedFile& file, const InputRequest& request);

/// The formats that need a library of their own, and whose library this build has.
std::vector<std::string> optional_formats();

} // namespace tileinv
