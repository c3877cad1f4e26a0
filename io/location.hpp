#pragma once

#include "io/hdf5.hpp"

namespace tileinv {

/// Of the ASCII letters, whatever the locale.
std::string lower_case(std::string text);

/// "FILE" or "FILE:/DATASET".
struct Location {
    fs::path file;
    std::string dataset; ///< empty if it was not named

    explicit Location(const std::string& name);

    /// How messages name the file's variable at `path`, which may be "".
    std::string label(const std::string& path) const {
        return file.string() + (path.empty() ? "" : ":" + path);
    }
    /// In lower case, with its dot.
    std::string extension() const { return lower_case(file.extension()); }
};

} // namespace tileinv
