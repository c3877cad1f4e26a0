#include "io/binary/encoding.hpp"
#include "io/readers.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// A file's bytes without Fortran's record markers.
struct Payload {
    Extents bytes;
    bool in_records = false;
    bool swapped = false;
};

/// Of 4 or 8 bytes.
template <class Bytes>
Index integer_at(const Bytes& bytes, Index offset, Index size, bool swapped) {
    std::array<std::byte, 8> stored{};
    bytes.read(offset, stored.data(), size);
    return size == 4 ? load<std::int32_t>(stored.data(), swapped)
                     : load<std::int64_t>(stored.data(), swapped);
}

/// Each record lies between two markers that hold its length. gfortran splits one of over 2 GiB into parts,
/// whose markers may be negative.
class Markers {
public:
    Markers(const File& file, Index size, bool swapped)
        : file_(file), end_(file.size()), size_(size), swapped_(swapped) {}

    /// Nothing, unless a whole record starts at `offset`.
    std::optional<Span> record_at(Index offset) const {
        if (offset + 2 * size_ > end_) {
            return std::nullopt;
        }
        const Index length = length_at(offset);
        const Span record{offset + size_, offset + size_ + length};
        return record.end + size_ <= end_ && length_at(record.end) == length ? std::optional(record)
                                                                             : std::nullopt;
    }

private:
    Index length_at(Index offset) const {
        const Index marker = integer_at(file_, offset, size_, swapped_);
        return std::abs(std::clamp(marker, -end_, end_));
    }

    const File& file_;
    Index end_;
    Index size_;
    bool swapped_;
};

Payload payload_of(const SharedFile& file, const std::string& shown) {
    const Index end = file->size();
    for (const auto& [size, swapped] : {std::pair{4, false}, {4, true}, {8, false}, {8, true}}) {
        const Markers markers(*file, size, swapped);
        if (markers.record_at(0).value_or(Span{}).empty()) {
            continue;
        }
        Payload payload{Extents(file), true, swapped};
        for (Index offset = 0; offset < end;) {
            const std::optional<Span> record = markers.record_at(offset);
            if (!record) {
                fail<InputError>(
                    "{} holds Fortran records, and is truncated or damaged: record {}, at byte {}, is "
                    "not whole",
                    shown, payload.bytes.count() + 1, offset);
            }
            if (payload.bytes.count() > largest_size) {
                fail<InputError>("{} holds over {} Fortran records: write whole columns as records", shown,
                                 largest_size);
            }
            payload.bytes.add(*record);
            offset = record->end + size;
        }
        return payload;
    }
    return {Extents(file, {0, end})};
}

struct Contents {
    Index skipped = 0;        ///< bytes before the values
    std::vector<Index> shape; ///< the user's
};

/// Programs often write n, or the rows and the columns, before the values. They count if they explain the
/// file's size exactly.
std::optional<Contents> declared_contents(const Payload& payload, Index value_bytes,
                                          const InputRequest& request) {
    for (const auto& [size, count] : {std::pair{4, 1}, {4, 2}, {8, 1}, {8, 2}}) {
        const Index skipped = Index{size} * count;
        if (payload.bytes.size() <= skipped || (payload.bytes.size() - skipped) % value_bytes != 0) {
            continue;
        }
        const Index values = (payload.bytes.size() - skipped) / value_bytes;
        const Index rows = integer_at(payload.bytes, 0, size, payload.swapped);
        const Index columns = integer_at(payload.bytes, skipped - size, size, payload.swapped);
        if (std::min(rows, columns) < 1 || std::max(rows, columns) > largest_size) {
            continue;
        }
        if (rows * columns == values) {
            return Contents{skipped, {rows, columns}};
        }
        if (rows == columns && (request.takes_packed() ? side_of_triangle(values) == rows : values == rows)) {
            return Contents{skipped, {values}};
        }
    }
    return std::nullopt;
}

std::vector<Index> implied_shape(Index values, Scalar type, const InputRequest& request) {
    const std::optional<Index> side = side_of_square(values);
    const std::optional<Index> packed = request.takes_packed() ? side_of_triangle(values) : std::nullopt;
    if (side && packed && values > 1) {
        fail<InputError>(
            "{0} is ambiguous: its {1} values may be a {2} x {2} matrix, or the packed triangle of a "
            "{3} x {3} one. Save it as .npy, which states its shape",
            request.shown(), values, *side, *packed);
    }
    if (request.wants_square() && !side && !packed) {
        fail<InputError>("{} holds {} {} values, which make no square matrix: {}", request.shown(), values,
                         name(type),
                         side_of_triangle(values) ? "if they are a triangle packed row by row, say --triangle"
                                                  : "is it whole, and is that its type?");
    }
    if (request.rows && values != *request.rows && values % *request.rows == 0) {
        return {*request.rows, values / *request.rows};
    }
    const bool is_matrix = side && request.wanted != Wanted::vector && values != request.rows;
    return is_matrix ? std::vector{*side, *side} : std::vector{values};
}

/// float32 values of the lower triangle, row by row.
Array read_relationships(const SharedFile& file, const InputRequest& request) {
    const std::optional<Index> side =
        file->size() % 4 == 0 ? side_of_triangle(file->size() / 4) : std::nullopt;
    if (!side) {
        fail<InputError>(
            "{} is truncated, or is not GCTA's .grm.bin: its {} bytes are no triangle of float32 values",
            request.shown(), file->size());
    }
    choose_variable({{.shape = {*side, *side}}}, request);
    const MatrixInfo info =
        stored_as(request.shown(), {file->size() / 4}, Scalar::float32, Layout::row_major);
    return {PackedMatrix::by_rows(std::make_unique<RawMatrix>(info, file, 0), Triangle::lower)};
}

} // namespace

Array read_binary(const SharedFile& file, const InputRequest& request) {
    const std::string shown = request.shown();
    if (shown.ends_with(".grm.bin") || shown.ends_with(".grm.bin.gz")) {
        return read_relationships(file, request);
    }
    const Payload payload = payload_of(file, shown);
    if (!request.options.raw_type) {
        fail<InputError>("{} {} say their type, as in --raw-type float64", shown,
                         payload.in_records ? "holds Fortran records of bare values:"
                                            : "is in an unknown binary format: if it holds bare values,");
    }
    const Scalar type = *request.options.raw_type;
    std::optional<Contents> contents = declared_contents(payload, size_of(type), request);
    if (!contents && payload.bytes.size() % size_of(type) != 0) {
        fail<InputError>(
            "{} holds {} bytes, which are no whole number of {} values: is it whole, and is that its type?",
            shown, payload.bytes.size(), name(type));
    }
    auto [skipped, shape] =
        contents ? *contents
                 : Contents{0, implied_shape(payload.bytes.size() / size_of(type), type, request)};
    choose_variable({{.shape = shape}}, request);
    const Layout layout =
        request.options.file_layout.value_or(payload.in_records ? Layout::column_major : Layout::row_major);
    if (layout == Layout::column_major) {
        std::ranges::reverse(shape);
    }
    return array_of(payload.bytes.matrix(stored_as(shown, shape, type, layout),
                                         Encoding::of(type, payload.swapped), skipped),
                    shape);
}

} // namespace tileinv
