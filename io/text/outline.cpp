#include "io/text/outline.hpp"

#include "io/text/sample.hpp"
#include "tiles/text.hpp"

#include <map>
#include <set>

namespace tileinv {

namespace {

using Cells = std::vector<SampleCell>;

constexpr Index most_header_lines = 8;
/// Of numbers that are labels.
constexpr Index most_numeric_levels = 3;

/// Nothing, unless all are spelled as integers.
std::vector<double> integers_of(std::span<const SampleCell> cells) {
    std::vector<double> values;
    for (const SampleCell& cell : cells) {
        if (cell.kind != CellKind::integer) {
            return {};
        }
        values.push_back(cell.value);
    }
    return values;
}

/// As years do. Two values show no pattern, unless they are neighbours.
bool rises_evenly(const std::vector<double>& values) {
    const double step = values.size() > 2 ? values[1] - values[0] : 1;
    const auto is_uneven = [&](double a, double b) { return b - a != step; };
    return !values.empty() && step > 0 && std::ranges::adjacent_find(values, is_uneven) == values.end();
}

/// A symmetric matrix's first row and column are also the same, but seldom distinct and in order.
bool are_same_labels(const Cells& column, std::span<const SampleCell> header) {
    std::set<std::string_view> distinct;
    bool rises = true;
    bool are_codes = true;
    for (std::size_t index = 0; index < column.size(); ++index) {
        if (index == header.size() || column[index].text != header[index].text) {
            return false;
        }
        distinct.insert(column[index].text);
        rises = rises && (index == 0 || column[index].value > column[index - 1].value);
        are_codes = are_codes && column[index].kind != CellKind::number;
    }
    return distinct.size() == column.size() && (rises || are_codes);
}

class Finder {
public:
    Finder(const Sample& sample, const InputRequest& request, Hindsight hindsight)
        : sample_(sample), lines_(sample.lines), request_(request), hindsight_(hindsight) {
        find_body();
        while (first < std::ssize(lines_) && !is_row(first)) {
            ++first;
        }
        if (first == std::ssize(lines_)) {
            refuse_without_rows();
        }
        if (!find_deep_header() && !find_numeric_labels()) {
            first -= first > 0 && is_damaged_row(lines_[first - 1]) ? 1 : 0;
        }
        labels += hindsight.numeric_columns;
        has_numeric_labels = has_numeric_labels || hindsight.numeric_columns > 0;
        first = std::min(first + hindsight.numeric_headers, std::ssize(lines_) - 1);
    }

    Index code_columns() const {
        const auto is_code = [](const SampleCell& cell) {
            return cell.kind == CellKind::integer && cell.value > 0;
        };
        Index count = 0;
        for (; first > 0 && lines_[first - 1].lead == width_ &&
               count < std::min(most_numeric_levels, width_ - labels);
             ++count) {
            if (const Cells column = column_below(first - 1, labels + count);
                column.empty() || !std::ranges::all_of(column, is_code)) {
                break;
            }
        }
        return count;
    }

    Index first = 0;  ///< the line of the first row
    Index labels = 0; ///< the cells before each row's values
    bool has_numeric_labels = false;

private:
    /// The width and the labels that most of the values have.
    void find_body() {
        std::map<Index, Index> by_width;
        std::map<Index, Index> by_lead;
        Index margin = largest_size;
        for (const SampleLine& line : lines_) {
            if (line.values > 0) {
                by_width[line.width()] += line.values;
                by_lead[line.lead] += line.values;
                margin = std::min(margin, line.empty_from(0));
            }
        }
        if (by_width.empty()) {
            refuse_without_rows();
        }
        const auto commonest = [](const std::map<Index, Index>& counts) {
            return std::ranges::max_element(counts.rbegin(), counts.rend(), {},
                                            &std::pair<const Index, Index>::second)
                ->first;
        };
        width_ = commonest(by_width);
        lead_ = commonest(by_lead);
        labels = std::max(lead_, margin);
    }

    bool is_row(Index index) const {
        const SampleLine& line = lines_[index];
        if (line.values == 0 || line.lead > labels || line.width() <= labels) {
            return false;
        }
        if (lead_ == 0) {
            return true;
        }
        // A count or a header of numbers has no label, and a title such as "Table 1" has a lone number.
        const bool starts_triangle = index + 1 < std::ssize(lines_) &&
                                     lines_[index + 1].width() == labels + 2 &&
                                     lines_[index + 1].values > 0 && width_ > labels + 2;
        const bool is_title = line.width() == labels + 1 && width_ > labels + 1 && !starts_triangle &&
                              !request_.options.triangle;
        return line.empty_from(0) < labels && (line.lead > 0 || line.width() == width_) && !is_title;
    }

    /// pandas starts each line of a deep header with its level's name, and an empty cell for each further
    /// level of the rows. The names of those levels follow on a line of their own. Any level may be numbers.
    bool find_deep_header() {
        for (Index names = 2; names + 1 < std::min(std::ssize(lines_), first + most_header_lines); ++names) {
            const Index corner = 1 + lines_[names - 1].empty_from(1);
            const auto is_header = [&](const SampleLine& line) {
                return line.width() == width_ && 1 + line.empty_from(1) == corner &&
                       (corner > 1 || line.count(CellKind::number) == 0);
            };
            if (corner >= labels && lines_[names].width() <= corner && lines_[names].count_numbers() == 0 &&
                is_header(lines_[names - 1]) && is_header(lines_[names - 2]) &&
                lines_[names + 1].values > 0 && (corner > 1 || lead_ > 0 || lines_[names - 1].lead > 0)) {
                labels = corner;
                first = names + 1;
                return true;
            }
        }
        return false;
    }

    /// One cell of each row below a header. There are none unless the rows are of one width.
    Cells column_below(Index header, Index position) const {
        Cells column;
        for (const SampleLine& line : std::span(lines_).subspan(header + 1)) {
            if (line.count_numbers() > 0 && line.width() != width_) {
                return {};
            }
            if (line.width() == width_) {
                column.push_back(line.cells[position]);
            }
        }
        return column;
    }

    /// Whether `header` shows that the first `count` cells of each row are labels, although they are numbers.
    bool shows_labels(Index index, Index count) const {
        const SampleLine& header = lines_[index];
        const Index columns = width_ - count;
        const bool has_corner = header.width() == width_;
        if (columns < 1 || (!has_corner && header.width() != columns)) {
            return false;
        }
        const auto names = std::span(header.cells).last(columns);
        const auto corner = std::span(header.cells).first(header.width() - columns);
        const Cells column = column_below(index, count - 1);
        const bool is_text =
            std::ranges::any_of(names, [](const SampleCell& cell) { return cell.kind == CellKind::text; });
        if (std::ranges::any_of(corner, &SampleCell::is_number) || names[0].kind == CellKind::empty ||
            (!is_text && !has_corner && columns < 3)) {
            return false;
        }
        if (is_text && has_corner && corner.back().kind == CellKind::empty) {
            return true;
        }
        const bool is_square = !sample_.is_whole_file || std::ssize(column) == columns;
        if (column.empty() || hindsight_.counts_are_values) {
            return false;
        }
        if (is_square && columns > 1 && are_same_labels(column, names)) {
            return true;
        }
        if (!is_text) {
            return rises_evenly(integers_of(names)) && rises_evenly(integers_of(column));
        }
        // Under a name of its own, a column that counts the rows is data, unless the rest is the square
        // wanted.
        return count == labels + 1 && counts_lines(integers_of(column)) &&
               (request_.wants_square() ? is_square : !has_corner && sample_.delimiter == blanks);
    }

    /// A header of numbers looks like the first row. Rows whose labels alone are text look like headers.
    bool find_numeric_labels() {
        for (Index header = lead_ > 0 ? first - 1 : first; header >= 0; --header) {
            const SampleLine& line = lines_[header];
            for (Index count = labels + 1;
                 count <= labels + most_numeric_levels && header + 1 < std::ssize(lines_); ++count) {
                if (shows_labels(header, count)) {
                    has_numeric_labels = line.count(CellKind::text, count) == 0 ||
                                         line.cells[count - 1].kind != CellKind::empty;
                    labels = count;
                    first = header + 1;
                    return true;
                }
            }
            if (header < first && (line.width() != width_ || line.lead != labels + 1 || line.values == 0)) {
                break;
            }
        }
        return false;
    }

    /// Such a line is no header, and is parsed so that its fault is named.
    bool is_damaged_row(const SampleLine& line) const {
        return line.width() == width_ && line.count_numbers(labels) >= line.count(CellKind::text, labels) &&
               (lead_ == 0 ? line.count_numbers(labels) > 0
                           : line.count(CellKind::number, labels) > 0 && line.empty_from(0) < labels);
    }

    [[noreturn]] void refuse_without_rows() const {
        if (lines_.empty()) {
            fail<InputError>("{} is text without any numbers: it is empty, or all comments",
                             request_.shown());
        }
        const SampleLine& line = lines_[lines_.size() / 2];
        const Finding text = Finding::of(line.number, line.width(), line.cells.back().text);
        fail<InputError>("{} is text, but no table of numbers: no row ends in one, and {} is \"{}\". Labels "
                         "and notes belong before the values",
                         request_.shown(), text.place(), text.text);
    }

    const Sample& sample_;
    const std::vector<SampleLine>& lines_;
    const InputRequest& request_;
    Hindsight hindsight_;
    Index width_ = 0;
    Index lead_ = 0; ///< the cells up to a row's last text
};

/// A merged cell of a spreadsheet is saved once, and then as empty cells.
void fill_merged(std::vector<std::string>& labels) {
    for (std::size_t index = 1; index < labels.size(); ++index) {
        labels[index] = labels[index].empty() ? labels[index - 1] : labels[index];
    }
}

} // namespace

bool counts_lines(const std::vector<double>& values) {
    return rises_evenly(values) && (values[0] == 0 || values[0] == 1) &&
           values.back() - values[0] + 1 == static_cast<double>(values.size());
}

Outline::Outline(TextStream& stream, const InputRequest& request, Hindsight hindsight) {
    const Sample sample(stream);
    const Finder found(sample, request, hindsight);
    delimiter = sample.delimiter;
    label_columns = found.labels;
    has_numeric_labels = found.has_numeric_labels;
    code_columns = found.code_columns();
    const std::span lines(sample.lines);
    first_line = lines[found.first].number;
    for (const SampleLine& line : lines.first(found.first).last(std::min(found.first, most_header_lines))) {
        std::ranges::transform(line.cells, std::back_inserter(preamble.emplace_back()), &Cell::label);
    }
    for (const SampleLine& line : lines.subspan(found.first)) {
        has_fractions = has_fractions || line.count(CellKind::number, label_columns) > 0;
        if (!has_fractions && std::ssize(integer_rows) < most_numeric_levels &&
            line.width() > label_columns) {
            integer_rows.push_back(integers_of(std::span(line.cells).subspan(label_columns)));
        }
    }
    stream.put_back(std::string_view(sample.text).substr(lines[found.first].offset));
}

Labels Outline::column_labels(Index columns, Labels& row_labels) const {
    const Index width = label_columns + columns;
    auto line = preamble.rbegin();
    const bool has_names_line =
        preamble.size() > 1 && std::ssize(*line) <= label_columns && std::ssize(line[1]) == width;
    std::vector<std::string> names = has_names_line ? *line++ : std::vector<std::string>{};
    Labels found;
    for (; line != preamble.rend(); ++line) {
        const Index size = std::ssize(*line);
        const bool is_lowest = found.levels.empty();
        const bool lacks_corner = is_lowest && size == columns;
        const Index corner = lacks_corner ? 0 : std::min(size, label_columns);
        Labels::Level level{corner > 0 ? line->front() : "", {line->begin() + corner, line->end()}};
        const auto filled = std::ranges::count_if(level.labels, std::not_fn(&std::string::empty));
        // Words above a header, and a lone cell, are a title.
        if (is_lowest ? size != width && !lacks_corner : size > width || filled < 2 || delimiter == blanks) {
            break;
        }
        level.labels.resize(columns);
        if (!is_lowest) {
            fill_merged(level.labels);
        }
        found.levels.insert(found.levels.begin(), level);
        names = is_lowest && !has_names_line ? std::vector(line->begin(), line->begin() + corner) : names;
    }
    // The corner of a header of one line names the rows' levels.
    if (found.levels.size() == 1 && !has_names_line) {
        found.levels[0].name.clear();
    } else if (!has_names_line && found.levels.size() > 1 && names.size() > 1 && !names.back().empty()) {
        found.levels.back().name.clear();
    } else if (!has_names_line) {
        names.clear();
    }
    std::vector<Labels::Level>& levels = row_labels.levels;
    for (std::size_t index = 0; index < levels.size(); ++index) {
        levels[index].name = index < names.size() ? names[index] : "";
        if (index + 1 < levels.size()) {
            fill_merged(levels[index].labels);
        }
    }
    // Such a level is an empty margin.
    std::erase_if(levels, [](const Labels::Level& level) {
        return std::ranges::all_of(level.labels, &std::string::empty);
    });
    return found;
}

} // namespace tileinv
