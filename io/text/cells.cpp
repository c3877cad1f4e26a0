#include "io/text/cells.hpp"

#include "io/text/numbers.hpp"

namespace tileinv {

namespace {

constexpr std::ptrdiff_t longest_pair = 128;

/// Past a complex number in brackets, which may hold blanks and a comma. Otherwise past the bracket alone.
const char* past_bracket(const char* bracket, const char* end) {
    const std::string_view text(bracket, std::min(end - bracket, longest_pair));
    const std::size_t length = text.find(')') + 1;
    return bracket + (length > 0 && read_number(text.substr(0, length)) ? length : 1);
}

/// In fields of a fixed width, a minus sign may be all that parts two numbers: 1.5E+00-2.5E+00.
std::size_t length_of_first_field(std::string_view text) {
    const std::size_t point = text.find('.');
    for (std::size_t sign = text.find('-', point); sign != std::string::npos;
         sign = text.find('-', sign + 1)) {
        const std::size_t next_point = text.find_first_not_of("0123456789", sign + 1);
        if (is_digit(text[sign - 1]) && next_point != std::string::npos && text[next_point] == '.') {
            const bool is_field = is_digit(text.back()) && read_number(text.substr(0, sign));
            return is_field ? sign : text.size();
        }
    }
    return text.size();
}

} // namespace

std::string Cell::label() const {
    std::string plain;
    for (std::size_t index = 0; index < text.size(); index += quoted && text[index] == '"' ? 2 : 1) {
        plain += text[index];
    }
    return plain;
}

bool Cursor::at_comment(std::string_view signs) const {
    return signs.find(*at) != std::string::npos && !marks_missing_value({at, end_of_plain_cell()});
}

void Cursor::skip_line() {
    at = std::find_if(at, end, ends_line);
    line += *at == line_fold ? 0 : 1;
    at += *at == '\r' && at + 1 != end && at[1] == '\n' ? 2 : 1;
}

bool Cursor::find_line() {
    for (; at != end; skip_line()) {
        skip_blanks();
        // A spreadsheet puts quotation marks around a comment that holds its delimiter.
        const std::string_view start(at, end);
        if (!at_comment("#%!\x1a") && !start.starts_with("//") && !start.starts_with("\"# ")) {
            return true;
        }
    }
    return false;
}

bool Cursor::find_cell() {
    skip_blanks();
    if (ends_line(*at) || (delimiter == blanks && at_comment("#"))) {
        skip_line();
        return false;
    }
    return true;
}

std::optional<Cell> Cursor::take_quoted() {
    const char* close = std::find(at + 1, end, '"');
    while (close != end && close[1] == '"') {
        close = std::find(close + 2, end, '"');
    }
    if (close == end) {
        return std::nullopt;
    }
    const char* after = close + 1;
    while (delimiter != blanks && is_blank(*after)) {
        ++after;
    }
    if (!ends_cell(*after)) {
        return std::nullopt;
    }
    const Cell cell{{at + 1, close}, true};
    line += std::ranges::count(cell.text, '\n');
    at = after + (*after == delimiter ? 1 : 0);
    return cell;
}

const char* Cursor::end_of_plain_cell() const {
    const char* stop = at;
    while (!ends_cell(*stop)) {
        stop = *stop == '(' ? past_bracket(stop, end) : stop + 1;
    }
    return stop;
}

Cell Cursor::take_cell() {
    if (const std::optional<Cell> cell = *at == '"' ? take_quoted() : std::nullopt) {
        return *cell;
    }
    std::string_view text(at, end_of_plain_cell());
    if (delimiter == blanks) {
        text = text.substr(0, length_of_first_field(text));
    }
    at += text.size();
    if (const std::size_t sign = text.find(" #");
        sign != std::string::npos && read_number(text.substr(0, sign))) {
        text = text.substr(0, sign);
        at = std::find_if(at, end, ends_line);
    }
    at += *at == delimiter ? 1 : 0;
    return {text.substr(0, text.find_last_not_of(" \t") + 1)};
}

} // namespace tileinv
