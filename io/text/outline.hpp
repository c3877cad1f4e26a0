// Where a text file's titles and labels end, and its numbers start.
#pragma once

#include "io/text/rows.hpp"

namespace tileinv {

/// What the whole of a table has shown that its first lines could not.
struct Hindsight {
    Index numeric_headers = 0;      ///< lines of integers that label the columns
    Index numeric_columns = 0;      ///< leading columns of integers that label the rows
    bool counts_are_values = false; ///< a first column of 1, 2, 3 and so on labels nothing
};

struct Outline {
    /// Leaves the stream at the first row.
    Outline(TextStream& stream, const InputRequest& request, Hindsight hindsight);

    char delimiter = blanks;
    Index label_columns = 0;
    Index first_line = 1;
    /// The cells of the last few lines before that one: titles and headers.
    std::vector<std::vector<std::string>> preamble;

    /// Whether the rows' labels are numbers, which might have been values.
    bool has_numeric_labels = false;
    /// The values of the first rows, while they are all spelled as integers.
    std::vector<std::vector<double>> integer_rows;
    bool has_fractions = false;
    /// How many of the first columns of values may be codes or years: positive integers, under a name.
    Index code_columns = 0;

    /// Finds the header of a table with this many columns of values. It may name the rows' levels too.
    Labels column_labels(Index columns, Labels& row_labels) const;
};

/// Whether these are 0, 1, 2 and so on, or 1, 2, 3.
bool counts_lines(const std::vector<double>& values);

} // namespace tileinv
