#pragma once

#include "codelets/blas.hpp"
#include "codelets/cpu/blas_threads.hpp"

#include <memory>

namespace tileinv {

std::unique_ptr<Blas> make_cpu_blas();

} // namespace tileinv
