#pragma once

#include "tiles/matrix.hpp"

namespace tileinv {

/// Throws an InputError for the first entry of these columns that is not finite. It is slow.
void require_finite(const Matrix& matrix, Block columns, Index first, Index first_row = 0);
/// Likewise for a column that single precision leaves as zeros or subnormals, though it is stored larger.
void require_no_underflow(const Matrix& matrix, Block columns, Index first);
/// Both of those for one column, as far as its `largest` magnitude gives cause.
void require_usable(const Matrix& matrix, Block column, Index index, double largest);

} // namespace tileinv
