#include "io/array.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"

namespace tileinv {

namespace {

constexpr Index run_bytes = parallel_grain / 16;
/// Of the strips in which a packed triangle is mirrored.
constexpr Index strip_width = 16;
constexpr Index strip_length = 512;

MatrixInfo unpacked(const MatrixInfo& vector, Layout layout) {
    const Index side = side_of_triangle(vector.rows * vector.columns).value_or(0);
    return {.rows = side,
            .columns = side,
            .type = vector.type,
            .layout = layout,
            .label = vector.label,
            .buffer_bytes = vector.buffer_bytes + strip_width * std::min(side, strip_length) *
                                                      size_of(scalar_with(is_complex(vector.type), false))};
}

} // namespace

MatrixInfo stored_as(const std::string& label, const std::vector<Index>& shape, Scalar type, Layout layout) {
    require_shape(label, shape);
    if (shape.size() == 1) {
        return {.rows = shape[0], .columns = 1, .type = type, .label = label};
    }
    const bool is_stack = shape.size() == 3;
    return {.rows = shape.back(),
            .columns = (is_stack ? shape[0] : 1) * shape.end()[-2],
            .type = type,
            .layout = layout,
            .label = label,
            .chunk_rows = is_stack ? shape[2] : 1,
            .chunk_columns = is_stack ? shape[1] : 1};
}

Array array_of(std::unique_ptr<Matrix> values, const std::vector<Index>& shape) {
    return {std::move(values), static_cast<int>(shape.size()), shape.size() == 3 ? shape[0] : 1};
}

SequenceMatrix::SequenceMatrix(MatrixInfo info, Decoder decode)
    : Matrix(std::move(info)), decode_(std::move(decode)) {
    // A run as it is stored, decoded, and converted.
    buffer_bytes = 3 * std::min(run_bytes, rows * columns * size_of(type));
}

void SequenceMatrix::read(Index row, Index column, Block into, int threads) const {
    if (into.empty()) {
        return;
    }
    const Index longest = run_bytes / size_of(type);
    const bool joined = into.rows == rows && into.stride == rows;
    parallel_spans(threads, into.columns, into.column_bytes(), [&](Span own) {
        const Index length = joined ? own.size() * rows : into.rows;
        const Buffer buffer = into.type == type ? Buffer() : Buffer(std::min(length, longest), 1, type);
        for (Index j = own.begin; j < (joined ? own.begin + 1 : own.end); ++j) {
            for (const Span run : split({0, length}, longest)) {
                const Block part = Block::packed(into.at(run.begin, j), run.size(), 1, into.type);
                const Block decoded = into.type == type ? part : buffer.block().rows_in({0, run.size()});
                decode_(row + run.begin + (column + j) * rows, decoded);
                copy(decoded, part);
            }
        }
    });
}

PackedMatrix::PackedMatrix(std::unique_ptr<Matrix> vector, Triangle stored, Layout layout)
    : Matrix(unpacked(*vector, layout)), vector_(std::move(vector)), stored_(stored) {}

std::unique_ptr<Matrix> PackedMatrix::by_rows(std::unique_ptr<Matrix> vector, Triangle triangle) {
    return std::make_unique<PackedMatrix>(std::move(vector),
                                          triangle == Triangle::lower ? Triangle::upper : Triangle::lower,
                                          Layout::row_major);
}

Span PackedMatrix::stored_rows(Index column) const {
    return stored_ == Triangle::upper ? Span{0, column + 1} : Span{column, rows};
}

Index PackedMatrix::position_of(Index row, Index column) const {
    const Index triangle = column * (column + 1) / 2;
    return row + (stored_ == Triangle::upper ? triangle : column * rows - triangle);
}

/// Leaves the entries of the other triangle alone.
void PackedMatrix::read_stored(Index row, Index column, Block into) const {
    for (Index j = 0; j < into.columns; ++j) {
        const Span some = stored_rows(column + j).within({row, row + into.rows});
        if (some.empty()) {
            continue;
        }
        const Index first = position_of(some.begin, column + j);
        std::byte* const target = into.at(some.begin - row, j);
        vector_->columns == 1 ? vector_->read(first, 0, Block::packed(target, some.size(), 1, into.type), 1)
                              : vector_->read(0, first, Block::packed(target, 1, some.size(), into.type), 1);
    }
}

void PackedMatrix::read(Index row, Index column, Block into, int threads) const {
    const Span wanted_columns{column, column + into.columns};
    parallel_spans(threads, into.rows, into.columns * size_of(into.type), [&](Span own) {
        const Buffer buffer(std::min(into.columns, strip_length), strip_width, into.type);
        for (const Span strip : split(own.shifted(row), strip_width)) {
            const Span mirrored = stored_rows(stored_ == Triangle::upper ? strip.end - 1 : strip.begin);
            for (const Span some : split(mirrored.within(wanted_columns), strip_length)) {
                const Block stored = buffer.block()({0, some.size()}, {0, strip.size()});
                read_stored(some.begin, strip.begin, stored);
                transpose(stored, into(strip.shifted(-row), some.shifted(-column)), true);
            }
        }
    });
    // Strips that cross the diagonal have left stale values in the stored triangle, so that comes last.
    parallel_spans(threads, into.columns, into.column_bytes(),
                   [&](Span own) { read_stored(row, column + own.begin, into.columns_in(own)); });
}

} // namespace tileinv
