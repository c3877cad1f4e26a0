#pragma once

#include "io/variable.hpp"

namespace tileinv {

enum class Format { hdf5, npy, npz, matlab, fits, market, text, binary };

struct Recognised {
    Format format;
    bool gzipped = false;
};

/// By a file's first bytes. One in a format that is not read is refused, with what to do about it.
Recognised recognise(const File& file, const InputRequest& request);

/// For a format that is known and not read. `kind` is such as "a classic netCDF file".
[[noreturn]] void refuse_format(const InputRequest& request, std::string_view kind);
/// For a format whose library this build lacks.
[[noreturn]] void refuse_without(const InputRequest& request, const char* kind, const char* library);

} // namespace tileinv
