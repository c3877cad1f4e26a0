#include "tiles/finite.hpp"

#include "tiles/buffer.hpp"
#include "tiles/card.hpp"
#include "tiles/text.hpp"

#include <cmath>
#include <limits>

namespace tileinv {

void require_finite(const Matrix& matrix, Block columns, Index first, Index first_row) {
    if (columns.card != nullptr) {
        through_host(columns, Access::read, 1, [&](Block strip, Index offset) {
            require_finite(matrix, strip, first + offset, first_row);
        });
        return;
    }
    for (Index j = 0; j < columns.columns; ++j) {
        for (Index i = 0; i < columns.rows; ++i) {
            const Complex value = entry(columns, i, j);
            if (std::isfinite(value.real()) && std::isfinite(value.imag())) {
                continue;
            }
            const bool narrowed = is_single(columns.type) && !is_single(matrix.type);
            const char* what =
                is_missing(value.real())
                    ? "a missing value (its fill value or R's NA, or never written or out of its valid range)"
                : std::isnan(value.real()) || std::isnan(value.imag()) ? "NaN"
                : narrowed ? "Inf, or a value too large for single precision,"
                           : "Inf";
            fail<InputError>("{} holds {} at {}", matrix.label, what,
                             matrix.position(first_row + i, first + j));
        }
    }
}

void require_no_underflow(const Matrix& matrix, Block columns, Index first) {
    constexpr double tiniest = std::numeric_limits<float>::min();
    for (Index j = 0; j < columns.columns && is_single(columns.type) && !is_single(matrix.type); ++j) {
        if (largest_in(columns, j) < tiniest) {
            const Buffer stored(matrix.rows, 1, matrix.type);
            matrix.read(0, first + j, stored.block(), 1);
            if (const double largest = largest_in(stored.block(), 0); largest > 0 && largest < tiniest) {
                fail<InputError>(
                    "{} holds values too small for single precision, from {} on: use --precision double",
                    matrix.label, matrix.position(0, first + j));
            }
        }
    }
}

void require_usable(const Matrix& matrix, Block column, Index index, double largest) {
    if (!std::isfinite(largest)) {
        require_finite(matrix, column, index);
    }
    if (largest < std::numeric_limits<float>::min()) {
        require_no_underflow(matrix, column, index);
    }
}

} // namespace tileinv
