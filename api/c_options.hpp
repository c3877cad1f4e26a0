#pragma once

#include "tiles/text.hpp"

#include <tileinv/tileinv.h>

namespace tileinv {

template <class Enum>
Enum one_of(int value, int count, const char* what) {
    if (value < 0 || value >= count) {
        fail<InputError>("{} is not a valid {}", value, what);
    }
    return static_cast<Enum>(value);
}

/// `n` is A's size, or 0 for a call that takes no shift vector.
Options options_from(const tileinv_options* given, Index n);

} // namespace tileinv
