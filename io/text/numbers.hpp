// Numbers as programs and spreadsheets spell them.
#pragma once

#include "tiles/scalar.hpp"

#include <optional>
#include <string_view>

namespace tileinv {

struct Number {
    enum class Kind { integer, real, complex, boolean };

    Complex value;
    Kind kind = Kind::integer;
    /// The decimal mark, a point or a comma, if the spelling shows which it is.
    char decimal = 0;
    /// Whether its one mark may as well part thousands, as in 1,234.
    bool doubtful = false;
};

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Whether digits, perhaps behind a sign, have that doubtful form with a mark at this position.
inline bool may_part_thousands(std::string_view text, std::size_t mark) {
    const std::size_t first = text.starts_with('-') ? 1 : 0;
    return text.size() == mark + 4 && mark > first && mark <= first + 3 && text[first] != '0' &&
           is_digit(text[mark + 1]) && is_digit(text[mark + 2]) && is_digit(text[mark + 3]);
}

/// Nothing, unless all of `text` is one number. `decimal` settles a doubtful one.
std::optional<Number> read_number(std::string_view text, char decimal = '.');

/// Such as NA, or a spreadsheet's #DIV/0!.
bool marks_missing_value(std::string_view text);

} // namespace tileinv
