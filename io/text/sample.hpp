// The first lines of a text file, split into cells.
#pragma once

#include "io/text/cells.hpp"

namespace tileinv {

enum class CellKind { empty, text, missing, integer, number };

struct SampleCell : Cell {
    CellKind kind = CellKind::empty;
    double value = 0;

    bool is_number() const { return kind == CellKind::integer || kind == CellKind::number; }
};

struct SampleLine {
    Index number;                  ///< counting from 1
    std::size_t offset;            ///< in the sample's text
    std::vector<SampleCell> cells; ///< up to the last that is not empty
    Index lead = 0;                ///< the cells up to its last text
    Index values = 0;              ///< the numbers and missing values after those

    Index width() const { return std::ssize(cells); }
    /// How many empty cells follow one another from `first` on.
    Index empty_from(Index first) const;
    /// Of the cells from `first` on.
    Index count(CellKind kind, Index first = 0) const;
    Index count_numbers(Index first = 0) const {
        return count(CellKind::integer, first) + count(CellKind::number, first);
    }
};

struct Sample {
    /// Takes enough from the stream to show a table's header and several rows, and finds their delimiter.
    explicit Sample(TextStream& stream);
    Sample(const Sample&) = delete;
    Sample& operator=(const Sample&) = delete;

    std::string text;
    bool is_whole_file = false;
    char delimiter = blanks;
    std::vector<SampleLine> lines; ///< but for comments and empty ones
};

} // namespace tileinv
