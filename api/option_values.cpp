// The public functions that read the values of options.
#include "api/shared_jobs.hpp"
#include "io/input.hpp"
#include "io/location.hpp"
#include "tiles/text.hpp"

#include <tileinv/tileinv.hpp>

#include <charconv>
#include <sstream>

namespace tileinv {

namespace {

[[noreturn]] void refuse_text(const std::string& text) {
    fail<InputError>("{} is neither a list such as 7,0:100,250 nor a file. Indices count from 0, and a range "
                     "leaves out its end",
                     text);
}

IndexSet from_list(const std::string& text) {
    const auto number = [&](std::string_view digits) {
        digits.remove_prefix(std::min(digits.find_first_not_of(' '), digits.size()));
        digits = digits.substr(0, digits.find_last_not_of(' ') + 1);
        Index value = 0;
        if (const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
            error != std::errc() || end != digits.end()) {
            refuse_text(text);
        }
        return value;
    };
    std::vector<Index> indices;
    std::istringstream list(text);
    for (std::string item; std::getline(list, item, ',');) {
        const std::size_t colon = item.find(':');
        const Index first = std::min(number(item.substr(0, colon)), largest_size);
        const Index end = colon == std::string::npos ? first + 1 : number(item.substr(colon + 1));
        if (end <= first || end - first > largest_size - std::ssize(indices)) {
            fail<InputError>(
                "the range {} is empty, or longer than any matrix: it goes up, and leaves out its end", item);
        }
        for (Index index = first; index < end; ++index) {
            indices.push_back(index);
        }
    }
    return indices;
}

std::vector<Complex> values_of(const InputFile& file, const Options& options) {
    file.require_written(options);
    std::vector<Complex> values(file.rows * file.columns);
    file.read(0, 0, Block::packed(values.data(), file.rows, file.columns, Scalar::complex128), 1);
    return values;
}

IndexSet from_file(const std::string& name, const Options& options) {
    const std::unique_ptr<InputFile> file = open_input(name, Wanted::vector, options);
    std::vector<Index> indices;
    for (const Complex value : values_of(*file, options)) {
        if (value.imag() != 0 || !(std::abs(value.real()) <= largest_size) ||
            value.real() != std::floor(value.real())) {
            fail<InputError>("entry {} (counting from 0) of {} is no index, and neither true nor false",
                             indices.size(), file->label);
        }
        indices.push_back(static_cast<Index>(value.real()));
    }
    // Many formats have no booleans. More than two zeros and ones would name some index twice, so they can
    // only be a mask.
    const bool only_bits = std::ranges::all_of(indices, [](Index index) { return index == 0 || index == 1; });
    if (file->holds_booleans() || (only_bits && indices.size() > 2)) {
        return std::vector<bool>(indices.begin(), indices.end());
    }
    return indices;
}

} // namespace

std::uint64_t parse_bytes(const std::string& text) {
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    std::string unit = end;
    std::ranges::transform(unit, unit.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
    const std::string rest = unit.substr(power > 0 ? 1 : 0);
    if (end == text.c_str() || !(number >= 0) || !(rest.empty() || rest == "b" || rest == "ib")) {
        fail<InputError>("{} is not a size such as 512M or 16G", text);
    }
    return static_cast<std::uint64_t>(std::min(std::ldexp(number, 10 * static_cast<int>(power)), 0x1p60));
}

std::vector<Complex> read_vector(const std::string& name, const Options& options) {
    return values_of(*open_input(name, Wanted::vector, options), options);
}

IndexSet read_index_set(const std::string& text, const Options& options) {
    if (text.find_first_not_of("0123456789,: ") == std::string::npos) {
        return from_list(text);
    }
    if (std::error_code error; !fs::exists(Location(text).file, error)) {
        refuse_text(text);
    }
    return from_file(text, options);
}

} // namespace tileinv
