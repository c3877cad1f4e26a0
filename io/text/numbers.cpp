#include "io/text/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>

namespace tileinv {

namespace {

using namespace std::string_view_literals;

/// Stands for every sign that only parts thousands.
constexpr char grouping = '\'';

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// Typography's minus, no-break spaces and apostrophe, as ASCII.
std::string in_ascii(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, char>, 5> signs{
        {{"\u2212", '-'}, {"\u00a0", ' '}, {"\u202f", ' '}, {"\u2019", grouping}, {"\xa0", ' '}}};
    std::string plain;
    while (!text.empty()) {
        const auto* const sign =
            std::ranges::find_if(signs, [&](const auto& pair) { return text.starts_with(pair.first); });
        plain += sign == signs.end() ? text[0] : sign->second;
        text.remove_prefix(sign == signs.end() ? 1 : sign->first.size());
    }
    return plain;
}

/// Whether `separator` parts whole digits into threes.
bool is_grouped(std::string_view digits, char separator) {
    for (std::size_t index = 0; index < digits.size(); ++index) {
        if ((digits.size() - index) % 4 == 0 ? digits[index] != separator || index == 0
                                             : !is_digit(digits[index])) {
            return false;
        }
    }
    return !digits.starts_with('0');
}

/// Leaves `digits` with a decimal point and nothing between thousands. Returns false if its marks make no
/// sense.
bool settle_marks(std::string& digits, bool has_exponent, char decimal, Number& number) {
    std::size_t mark = digits.find_last_of(".,");
    if (mark != std::string::npos) {
        const char last = digits[mark];
        const bool repeats = digits.find(last) != mark;
        number.doubtful =
            !has_exponent && may_part_thousands(digits, mark) && digits.find_first_of(".,' ") == mark;
        number.decimal = number.doubtful ? '\0' : !repeats ? last : last == '.' ? ',' : '.';
        mark = repeats || (number.doubtful && last != decimal) ? std::string::npos : mark;
    }
    std::string whole = digits.substr(0, mark);
    if (const std::size_t separator = whole.find_first_of(".,' "); separator != std::string::npos) {
        if (!is_grouped(whole, whole[separator])) {
            return false;
        }
        std::erase_if(whole, std::not_fn(is_digit));
        digits = mark == std::string::npos ? whole : whole + '.' + digits.substr(mark + 1);
    } else if (mark != std::string::npos) {
        digits[mark] = '.';
    }
    return true;
}

std::optional<double> read_plain(std::string_view text) {
    double value = 0;
    // Beyond the range of a double, it gives zero or infinity.
    const bool is_whole =
        !text.empty() && fast_float::from_chars(text.begin(), text.end(), value).ptr == text.end();
    return is_whole ? std::optional(value) : std::nullopt;
}

std::optional<Number> read_real(std::string_view text, char decimal) {
    const bool negative = text.starts_with('-');
    text.remove_prefix(negative || text.starts_with('+') ? 1 : 0);
    const std::size_t length = std::min(text.find_first_not_of("0123456789.,' "), text.size());
    std::string digits(trimmed(text.substr(0, length)));
    std::string exponent(text.substr(length));
    Number number{.kind = exponent.empty() && std::ranges::all_of(digits, is_digit) ? Number::Kind::integer
                                                                                    : Number::Kind::real};
    if (exponent == "%") {
        exponent = std::string("e-2");
    } else if (digits.size() != length || text.starts_with('-')) {
        return std::nullopt;
    } else if (length > 0 && !exponent.empty() && "dDqQ"sv.find(exponent[0]) != std::string::npos) {
        exponent[0] = 'e';
    } else if (exponent.size() == 4 && (exponent[0] == '-' || exponent[0] == '+') && exponent[1] != '0' &&
               digits.find('.') != std::string::npos) {
        exponent.insert(exponent.begin(), 'e'); // Fortran drops the letter to make room for three digits
    }
    if (!settle_marks(digits, !exponent.empty(), decimal, number)) {
        return std::nullopt;
    }
    const std::optional<double> value = read_plain(digits + exponent);
    number.value = negative ? -value.value_or(0) : value.value_or(0);
    return value ? std::optional(number) : std::nullopt;
}

std::optional<Number> joined(const std::optional<Number>& real, const std::optional<Number>& imaginary) {
    if (!real || !imaginary) {
        return std::nullopt;
    }
    return Number{{real->value.real(), imaginary->value.real()},
                  Number::Kind::complex,
                  real->decimal != 0 ? real->decimal : imaginary->decimal};
}

/// 1+2j, 1+2i or 2j, in brackets or not, and (1,2).
std::optional<Number> read_complex(std::string_view text) {
    const bool bracketed = text.starts_with('(') && text.ends_with(')');
    text = bracketed ? trimmed(text.substr(1, text.size() - 2)) : text;
    // No complex number parts its thousands.
    const char decimal = text.find(',') == std::string::npos ? '.' : ',';
    if (!text.ends_with('j') && !text.ends_with('i')) {
        const std::size_t comma = text.find(',');
        return !bracketed || comma == std::string::npos || text.rfind(',') != comma
                   ? std::nullopt
                   : joined(read_real(trimmed(text.substr(0, comma)), '.'),
                            read_real(trimmed(text.substr(comma + 1)), '.'));
    }
    text.remove_suffix(1);
    for (std::size_t sign = 1; sign < text.size(); ++sign) {
        if ((text[sign] == '+' || text[sign] == '-') && "eEdD"sv.find(text[sign - 1]) == std::string::npos) {
            std::optional<Number> imaginary = read_real(trimmed(text.substr(sign + 1)), decimal);
            if (imaginary && text[sign] == '-') {
                imaginary->value = -imaginary->value;
            }
            return joined(read_real(trimmed(text.substr(0, sign)), decimal), imaginary);
        }
    }
    return joined(Number{}, read_real(text, decimal));
}

} // namespace

std::optional<Number> read_number(std::string_view text, char decimal) {
    std::string ascii;
    if (std::ranges::any_of(text, [](unsigned char letter) { return letter >= 128; })) {
        text = ascii = in_ascii(text);
    }
    text = trimmed(text);
    if (text.ends_with('j') || text.ends_with('i') || text.ends_with(')')) {
        return read_complex(text);
    }
    if (text == "TRUE" || text == "True" || text == "true") {
        return Number{1, Number::Kind::boolean};
    }
    if (text == "FALSE" || text == "False" || text == "false") {
        return Number{0, Number::Kind::boolean};
    }
    return read_real(text, decimal);
}

bool marks_missing_value(std::string_view text) {
    constexpr std::array words{"NA"sv,    "N/A"sv,   "n/a"sv,    "<NA>"sv,    "NULL"sv,    "null"sv,
                               "None"sv,  "."sv,     ".."sv,     "..."sv,     "-"sv,       "#N/A"sv,
                               "#NUM!"sv, "#REF!"sv, "#NULL!"sv, "#DIV/0!"sv, "#VALUE!"sv, "#NAME?"sv};
    return std::ranges::find(words, text) != words.end();
}

} // namespace tileinv
