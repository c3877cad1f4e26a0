#pragma once

#include "io/result_form.hpp"

namespace tileinv {

std::unique_ptr<OutputFile> open_npy_output(const Location& location, const MatrixInfo& matrix,
                                            const ResultForm& form, const Options& options);

} // namespace tileinv
