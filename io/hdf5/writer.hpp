#pragma once

#include "io/convention.hpp"

namespace tileinv {

std::unique_ptr<OutputFile> open_hdf5_output(const Convention& convention, const MatrixInfo& matrix,
                                             const Options& options);

} // namespace tileinv
