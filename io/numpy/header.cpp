#include "io/numpy/header.hpp"

#include "io/readers.hpp"
#include "io/staging.hpp"
#include "tiles/adapters.hpp"
#include "tiles/text.hpp"

#include <charconv>

namespace tileinv {

namespace {

constexpr bool is_big_endian = std::endian::native == std::endian::big;

/// The text from the value of `key` on, or "".
std::string_view value_of(std::string_view dictionary, std::string_view key) {
    const std::size_t found = dictionary.find(fmt::format("'{}':", key));
    return found == std::string::npos ? std::string_view() : dictionary.substr(found + key.size() + 3);
}

/// Such as "(3,4)" or "(3,)". Python 2 wrote "3L".
std::optional<std::vector<Index>> parse_shape(std::string_view text) {
    if (!text.starts_with('(')) {
        return std::nullopt;
    }
    std::vector<Index> shape;
    for (text.remove_prefix(1); !text.starts_with(')');) {
        Index length = 0;
        const auto [end, error] = std::from_chars(text.begin(), text.end(), length);
        if (error == std::errc::invalid_argument || text.starts_with('-')) {
            return std::nullopt;
        }
        shape.push_back(error == std::errc() ? length : INT64_MAX);
        text = {end, text.end()};
        text.remove_prefix(text.starts_with('L') ? 1 : 0);
        text.remove_prefix(text.starts_with(',') ? 1 : 0);
    }
    return shape;
}

/// From a type such as "'<f8'".
std::optional<Encoding> parse_encoding(std::string_view text) {
    constexpr std::string_view letters = "biufc"; // in the order of Encoding::Kind
    if (text.size() < 5 || text[0] != '\'' || std::string_view("<>|=").find(text[1]) == std::string::npos ||
        letters.find(text[2]) == std::string::npos) {
        return std::nullopt;
    }
    Encoding encoding{static_cast<Encoding::Kind>(letters.find(text[2])), 0,
                      text[1] == (is_big_endian ? '<' : '>')};
    const char* end = std::from_chars(text.begin() + 3, text.end(), encoding.bytes).ptr;
    return encoding.is_known() && end != text.end() && *end == '\'' ? std::optional(encoding) : std::nullopt;
}

} // namespace

NpyHeader::NpyHeader(std::string_view start) {
    if (start.size() < 12 || !start.starts_with(npy_signature)) {
        variable.obstacle = "not a whole NumPy array";
        return;
    }
    const Index preamble = start[6] == 1 ? 10 : 12;
    bytes = preamble + (preamble == 10 ? load<std::uint16_t>(&start[8], is_big_endian)
                                       : load<std::uint32_t>(&start[8], is_big_endian));
    std::string dictionary(start.substr(preamble, bytes - preamble));
    std::erase(dictionary, ' ');
    std::ranges::replace(dictionary, '"', '\'');
    const std::string_view type = value_of(dictionary, "descr");
    const std::string_view order = value_of(dictionary, "fortran_order");
    const auto shape = parse_shape(value_of(dictionary, "shape"));
    const auto parsed = parse_encoding(type);
    fortran_order = order.starts_with("True");
    if (type.starts_with('[')) {
        variable.obstacle = "a table of records: save the values as a plain 2-D array";
    } else if (type.starts_with("'|O")) {
        variable.obstacle = "a pickle of Python objects, which is never loaded: save array.astype(float)";
    } else if (bytes > std::ssize(start) || !shape || type.empty() ||
               !(fortran_order || order.starts_with("False"))) {
        variable.obstacle = "a NumPy array whose header is truncated or damaged";
    } else if (!parsed) {
        variable.obstacle = "not numeric";
    } else {
        variable.shape = *shape;
        encoding = *parsed;
    }
}

void NpyHeader::require_whole(const std::string& label, Index available) const {
    const MatrixInfo info = stored_as(label, variable.shape, encoding.scalar(), Layout::row_major);
    const Index needed = bytes + info.rows * info.columns * encoding.bytes;
    if (needed > available) {
        fail<InputError>(
            "{} is truncated: its header declares {} values, in {} bytes, but it ends at byte {}", label,
            fmt::join(variable.shape, " x "), needed, available);
    }
    // numpy.save can be called twice on one open file.
    if (needed < available) {
        fail<InputError>(
            "{} goes on after its {} values end at byte {}: it is damaged, or holds several arrays", label,
            fmt::join(variable.shape, " x "), needed);
    }
}

Array NpyHeader::array(const std::string& label, const Extents& stored, const Options& options) const {
    std::vector<Index> shape = variable.shape;
    if (fortran_order && shape.size() > 1) {
        std::swap(shape.end()[-1], shape.end()[-2]);
    }
    const MatrixInfo info =
        stored_as(label, shape, encoding.scalar(), fortran_order ? Layout::column_major : Layout::row_major);
    Array array = array_of(stored.matrix(info, encoding, bytes), shape);
    array.booleans = encoding.kind == Encoding::Kind::boolean;
    if (fortran_order && shape.size() == 3) {
        // The member varies fastest, so the transpose has a whole member in each column.
        const auto interleaved = stored.matrix({shape[0], shape[1] * shape[2], info.type}, encoding, bytes);
        array.values = staged_copy(TransposedMatrix(*interleaved), options);
        static_cast<MatrixInfo&>(*array.values) = info;
    }
    return array;
}

std::string npy_header(Scalar type, const std::vector<Index>& shape, bool fortran_order) {
    constexpr char length = 128 - 10; // any three sizes fit, and the values stay aligned
    const std::string dictionary =
        fmt::format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                    is_big_endian ? '>' : '<', is_complex(type) ? 'c' : 'f', size_of(type),
                    fortran_order ? "True" : "False", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
    return std::string(npy_signature) + std::string{1, 0, length, 0} +
           fmt::format("{:{}}\n", dictionary, length - 1);
}

Array read_npy(const SharedFile& file, const InputRequest& request) {
    const NpyHeader header(file->read_up_to(0, longest_npy_header));
    choose_variable({header.variable}, request);
    header.require_whole(request.shown(), file->size());
    return header.array(request.shown(), Extents(file, {0, file->size()}), request.options);
}

} // namespace tileinv
