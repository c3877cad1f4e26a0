#pragma once

#include "io/text/stream.hpp"

namespace tileinv {

/// The delimiter of a file whose cells are parted by any run of spaces and tabs.
constexpr char blanks = ' ';

struct Cell {
    std::string_view text; ///< without its quotation marks, or the blanks around it
    bool quoted = false;

    /// With doubled quotation marks made single.
    std::string label() const;
};

constexpr bool ends_line(char letter) { return letter == '\n' || letter == '\r' || letter == line_fold; }

/// Walks through text that ends with a line's end.
class Cursor {
public:
    Cursor(std::string_view text, char delimiter)
        : at(text.data()), end(text.data() + text.size()), delimiter(delimiter) {}

    const char* at;
    const char* const end;
    const char delimiter;
    Index line = 0; ///< how many have been passed

    void skip_blanks() {
        while (is_blank(*at)) {
            ++at;
        }
    }
    /// Moves to the next line that is no comment, from the start of one. Returns false at the end.
    bool find_line();
    /// Moves to the next cell of this line. If there is none, it moves to the next line and returns false.
    bool find_cell();
    /// Takes the cell that was found, and its delimiter.
    Cell take_cell();

private:
    bool is_blank(char letter) const { return letter == ' ' || (letter == '\t' && delimiter != '\t'); }
    bool ends_cell(char letter) const {
        return letter == delimiter || ends_line(letter) || (delimiter == blanks && letter == '\t');
    }
    bool at_comment(std::string_view signs) const;
    void skip_line();
    std::optional<Cell> take_quoted();
    const char* end_of_plain_cell() const;
};

} // namespace tileinv
