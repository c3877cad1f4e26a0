// Adding a result to a file that holds other data. HDF5 can lose a whole file if its writer is killed, so a
// copy is changed, and then takes the file's name.
#pragma once

#include "io/hdf5.hpp"

namespace tileinv {

/// Refuses a file that cannot take a new object at the path `variable`.
void require_appendable(const fs::path& target, const std::string& variable);

/// Adds `variable` of the file `source` to `target`, by way of a copy at `spare`.
void append_variable(const fs::path& source, const std::string& variable, const fs::path& target,
                     const fs::path& spare);

} // namespace tileinv
