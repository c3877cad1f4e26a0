// Parses the rows of a text file on all cores.
#pragma once

#include "io/input.hpp"
#include "io/text/cells.hpp"

namespace tileinv {

struct Dialect {
    char delimiter = blanks;
    char decimal = '.';
    bool complex = false;
    Index label_columns = 0; ///< cells before each row's values
    bool keeps_labels = true;
    /// Of every row, in a format that fixes it. Such a format has no notes after its rows either.
    std::optional<Index> width = {};
};

/// Consecutive rows with the same number of values.
struct RowRun {
    Index line; ///< of the first
    Index width;
    Index count;
};

/// A cell that matters for a message.
struct Finding {
    Index line = 0; ///< counting from 1; 0 if there is none
    Index cell = 0; ///< likewise
    std::string text = {};

    /// With the start of `text`, fit to print.
    static Finding of(Index line, Index cell, std::string_view text);
    explicit operator bool() const { return line > 0; }
    std::string place() const;
};

struct Rows {
    /// Another way to read the file, if it has shown that it needs one. Nothing else is then complete.
    std::optional<Dialect> revised;

    Index count = 0;
    Index values = 0;
    Index booleans = 0;
    std::vector<RowRun> runs; ///< of a long irregular file, only the first
    Labels labels;
    Finding missing; ///< the first empty cell or NA, which is passed on as missing_value()
    Finding note;    ///< the first line of text after the rows; its `cell` is how many it has
};

/// Takes the values of whole rows, in order and one call at a time. A complex value is two numbers.
using ValueSink = std::function<void(std::span<const double> numbers)>;

/// The stream's next line has the number `first_line`.
Rows read_rows(TextStream& stream, Index first_line, const Dialect& dialect, const Options& options,
               const ValueSink& sink);

} // namespace tileinv
