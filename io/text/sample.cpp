#include "io/text/sample.hpp"

#include "io/text/numbers.hpp"

namespace tileinv {

namespace {

constexpr Index least_bytes = 32 << 10;
constexpr Index least_lines = 12;
constexpr std::size_t most_bytes = 32 << 20;

/// Calls `body(number, offset, cells, parts)` for each line that holds anything. `parts` also counts the
/// empty cells at its end.
template <class Body>
void for_each_line(std::string_view text, char delimiter, const Body& body) {
    std::vector<Cell> cells;
    for (Cursor cursor(text, delimiter); cursor.find_line(); cells.clear()) {
        const Index number = cursor.line + 1;
        const std::size_t offset = cursor.at - text.data();
        while (cursor.find_cell()) {
            cells.push_back(cursor.take_cell());
        }
        const std::size_t parts = cells.size();
        while (!cells.empty() && cells.back().text.empty()) {
            cells.pop_back();
        }
        if (!cells.empty()) {
            body(number, offset, cells, parts);
        }
    }
}

bool holds_several_numbers(const Cell& cell) {
    if (cell.quoted || cell.text.find_first_of(" \t") == std::string::npos) {
        return false;
    }
    const std::string line = std::string(cell.text) + '\n';
    Index numbers = 0;
    for (Cursor cursor(line, blanks); cursor.find_cell(); ++numbers) {
        if (!read_number(cursor.take_cell().text)) {
            return false;
        }
    }
    return numbers > 1 && !read_number(cell.text);
}

/// How many lines a delimiter parts into cells that end as a row of numbers does.
Index rows_parted_by(std::string_view text, char delimiter) {
    Index rows = 0;
    for_each_line(
        text, delimiter, [&](Index, std::size_t, const std::vector<Cell>& cells, std::size_t parts) {
            const auto is_value = [](const Cell& cell) {
                return read_number(cell.text) || marks_missing_value(cell.text);
            };
            // A column of notes is refused later, by a message that needs the right delimiter.
            const bool ends_well =
                is_value(cells.back()) ||
                (cells.size() > 3 && std::all_of(cells.end() - 3, cells.end() - 1, is_value));
            const auto past_labels = cells.begin() + (std::ssize(cells) - 1) / 2;
            rows += parts > 1 && ends_well && std::none_of(past_labels, cells.end(), holds_several_numbers)
                        ? 1
                        : 0;
        });
    return rows;
}

/// Blanks come last, since labels hold them. A comma comes after the signs that go with a decimal comma.
char delimiter_of(std::string_view text) {
    constexpr std::array candidates{'\t', ';', '|', ',', blanks};
    std::array<Index, candidates.size()> rows{};
    for (std::size_t index = 0; index < candidates.size(); ++index) {
        const bool occurs = candidates[index] == blanks || text.find(candidates[index]) != std::string::npos;
        rows[index] = occurs ? rows_parted_by(text, candidates[index]) : 0;
    }
    const Index most = std::ranges::max(rows);
    for (std::size_t index = 0; index < candidates.size(); ++index) {
        if (2 * rows[index] > most) {
            return candidates[index];
        }
    }
    // One column. A spreadsheet may have padded it to the width of a title.
    for (const char delimiter : {';', ','}) {
        if (text.find(std::string{delimiter, '\n'}) != std::string::npos ||
            text.find(std::string{delimiter, '\r'}) != std::string::npos) {
            return delimiter;
        }
    }
    return blanks;
}

SampleCell classified(const Cell& cell) {
    if (const std::optional<Number> number = read_number(cell.text)) {
        return {cell, number->kind == Number::Kind::integer ? CellKind::integer : CellKind::number,
                number->value.real()};
    }
    return {cell, cell.text.empty()                ? CellKind::empty
                  : marks_missing_value(cell.text) ? CellKind::missing
                                                   : CellKind::text};
}

/// R quotes its labels and never its numbers. Spreadsheets quote the numbers that hold a comma.
void take_quoted_for_labels(std::vector<SampleLine>& lines) {
    const auto is_bare_number = [](const SampleCell& cell) { return cell.is_number() && !cell.quoted; };
    const auto is_label = [](const SampleCell& cell) {
        return cell.quoted && cell.kind != CellKind::empty &&
               !(cell.is_number() && cell.text.find(',') != std::string::npos);
    };
    const auto& last = *std::ranges::max_element(lines.rbegin(), lines.rend(), {},
                                                 [](const SampleLine& line) { return line.count_numbers(); });
    if (is_label(last.cells.back()) || std::ranges::none_of(last.cells, is_bare_number)) {
        return;
    }
    for (SampleLine& line : lines) {
        // Among the values, a number in quotation marks is still a number.
        const bool is_header = std::ranges::none_of(line.cells, is_bare_number);
        for (SampleCell& cell : line.cells) {
            if (!is_header && is_bare_number(cell)) {
                break;
            }
            cell.kind = is_label(cell) ? CellKind::text : cell.kind;
        }
    }
}

} // namespace

Index SampleLine::empty_from(Index first) const {
    Index last = first;
    while (last < width() && cells[last].kind == CellKind::empty) {
        ++last;
    }
    return last - first;
}

Index SampleLine::count(CellKind kind, Index first) const {
    return std::ranges::count(cells.begin() + std::min(first, width()), cells.end(), kind, &SampleCell::kind);
}

Sample::Sample(TextStream& stream) {
    std::string piece;
    for (Index count = 0;
         (count < least_lines || std::ssize(text) < least_bytes) && text.size() < most_bytes;) {
        if (!stream.next(piece, least_bytes)) {
            is_whole_file = true;
            break;
        }
        for_each_line(piece, ',', [&](auto&&...) { ++count; });
        text += piece;
    }
    delimiter = delimiter_of(text);
    for_each_line(text, delimiter,
                  [&](Index number, std::size_t offset, const std::vector<Cell>& cells, std::size_t) {
                      std::ranges::transform(
                          cells, std::back_inserter(lines.emplace_back(SampleLine{number, offset, {}}).cells),
                          classified);
                  });
    if (!lines.empty()) {
        take_quoted_for_labels(lines);
    }
    for (SampleLine& line : lines) {
        line.lead = line.cells.rend() - std::ranges::find(line.cells.rbegin(), line.cells.rend(),
                                                          CellKind::text, &SampleCell::kind);
        line.values = line.count_numbers(line.lead) + line.count(CellKind::missing, line.lead);
    }
}

} // namespace tileinv
