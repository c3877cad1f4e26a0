#pragma once

#include "io/hdf5.hpp"

namespace tileinv {

/// "FILE" or "FILE:/DATASET".
struct Location {
    fs::path file;
    std::string dataset; ///< empty if it was not named

    explicit Location(const std::string& name);
};

/// Opens an input, or says what the file is instead and what to do about it.
h5::Id open_input_file(const fs::path& path);

/// Whether the file starts as MATLAB's do.
bool has_matlab_header(const fs::path& path);

} // namespace tileinv
