#pragma once

#include "codelets/blas.hpp"

namespace tileinv {

/// Inverts one packed matrix of a stack on the calling thread. A singular one ends with entries that are not
/// finite.
void invert_member(Blas& blas, Block member);

} // namespace tileinv
