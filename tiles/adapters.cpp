#include "tiles/adapters.hpp"

#include "tiles/buffer.hpp"
#include "tiles/card.hpp"
#include "tiles/parallel.hpp"

namespace tileinv {

namespace {

constexpr Index transposing_bytes = 32 * parallel_grain;

MatrixInfo transposed(MatrixInfo info) {
    std::swap(info.rows, info.columns);
    std::swap(info.chunk_rows, info.chunk_columns);
    info.quick = false;
    info.layout = info.layout == Layout::row_major ? Layout::column_major : Layout::row_major;
    return info;
}

/// Calls `body(row, column, stored, part)` for each `part` of a block at (row, column) of the transpose of
/// `matrix`, with a buffer for the piece of `matrix` that holds it.
template <class Body>
void for_each_transposed(const MatrixInfo& matrix, Index row, Index column, Block block, const Body& body) {
    MatrixInfo pieces = matrix;
    pieces.type = block.type;
    const Index entries =
        std::max(transposing_bytes / size_of(block.type), matrix.chunk_rows * matrix.chunk_columns);
    const Buffer buffer(std::min(block.rows * block.columns, entries), 1, block.type, block.card);
    for_each_piece(
        pieces, {column, column + block.columns}, {row, row + block.rows}, transposing_bytes,
        [&](Span rows, Span columns) {
            body(rows.begin, columns.begin,
                 Block{buffer.data(), rows.size(), columns.size(), rows.size(), block.type, block.card},
                 block(columns.shifted(-row), rows.shifted(-column)));
        });
}

void read_transposed(const Matrix& matrix, Index row, Index column, Block into, bool conjugated,
                     int threads) {
    if (const Block array = matrix.array_in(into.type); !array.empty() && array.card == into.card) {
        transpose(array({column, column + into.columns}, {row, row + into.rows}), into, conjugated, threads);
        return;
    }
    for_each_transposed(matrix, row, column, into, [&](Index i, Index j, Block stored, Block part) {
        matrix.read(i, j, stored, threads);
        transpose(stored, part, conjugated, threads);
    });
}

} // namespace

TransposedMatrix::TransposedMatrix(Matrix& inner) : Matrix(transposed(inner)), inner_(inner) {}

void TransposedMatrix::read(Index row, Index column, Block into, int threads) const {
    read_transposed(inner_, row, column, into, false, threads);
}

void TransposedMatrix::write(Index row, Index column, Block from, int threads) {
    for_each_transposed(inner_, row, column, from, [&](Index i, Index j, Block stored, Block part) {
        transpose(part, stored, false, threads);
        inner_.write(i, j, stored, threads);
    });
}

StackInLayout::StackInLayout(Matrix& inner, Index members, Layout layout)
    : Matrix(MatrixInfo(inner)), inner_(inner) {
    if (std::exchange(this->layout, layout) != layout) {
        rows = chunk_rows = inner.columns / members;
        columns = inner.rows * members;
        chunk_columns = ceil_div(inner.chunk_columns, rows) * inner.rows;
    }
}

void StackInLayout::transpose_members(Block from, Block to) const {
    for (Index member = 0; member < to.columns / from.rows; ++member) {
        transpose(from.columns_in({member * to.rows, (member + 1) * to.rows}),
                  to.columns_in({member * from.rows, (member + 1) * from.rows}), false);
    }
}

void StackInLayout::read(Index /*row*/, Index column, Block into, int threads) const {
    if (layout == inner_.layout) {
        inner_.read(0, column, into, threads);
        return;
    }
    const Buffer stored(inner_.rows, into.columns / inner_.rows * rows, into.type);
    inner_.read(0, column / inner_.rows * rows, stored.block(), threads);
    transpose_members(stored.block(), into);
}

void StackInLayout::write(Index /*row*/, Index column, Block from, int threads) {
    if (layout == inner_.layout) {
        inner_.write(0, column, from, threads);
        return;
    }
    const Buffer stored(inner_.rows, from.columns / inner_.rows * rows, from.type);
    transpose_members(from, stored.block());
    inner_.write(0, column / inner_.rows * rows, stored.block(), threads);
}

void ConjugatedMatrix::read(Index row, Index column, Block into, int threads) const {
    inner_.read(row, column, into, threads);
    conjugate_in_place(into, threads);
}

void ConjugatedMatrix::write(Index row, Index column, Block from, int threads) {
    if (!is_complex(from.type)) {
        inner_.write(row, column, from, threads);
        return;
    }
    for (const Span some : split({0, from.columns}, ceil_div(transposing_bytes, from.column_bytes()))) {
        const Buffer buffer(from.rows, some.size(), from.type, from.card);
        copy(from.columns_in(some), buffer.block(), threads);
        conjugate_in_place(buffer.block(), threads);
        inner_.write(row, column + some.begin, buffer.block(), threads);
    }
}

void UnitColumns::read(Index row, Index column, Block into, int threads) const {
    fill_zero(into, threads);
    for (Index j = 0; j < into.columns; ++j) {
        if (const Index one = ones_[column + j] - row; one >= 0 && one < into.rows) {
            set_entry(into, one, j, 1);
        }
    }
}

void MirroredMatrix::read(Index /*row*/, Index column, Block into, int threads) const {
    const Span own{column, column + into.columns};
    const bool lower = filled_ == Triangle::lower;
    const Span stored = lower ? Span{own.begin, rows} : Span{0, own.end};
    const Span other = lower ? Span{0, own.begin} : Span{own.end, rows};
    inner_.read(stored.begin, column, into.rows_in(stored), threads);
    mirror(into.rows_in(own), filled_, {conjugated_}, threads);
    read_transposed(inner_, other.begin, column, into.rows_in(other), conjugated_, threads);
}

void add_shift(Block block, Index column, std::span<const Complex> shift) {
    if (shift.empty()) {
        return;
    }
    through_host(block.below({0, column}).diagonal(), Access::update, 1, [&](Block diagonal, Index first) {
        for (Index j = 0; j < diagonal.columns; ++j) {
            set_entry(diagonal, 0, j, entry(diagonal, 0, j) + shift_at(shift, column + first + j));
        }
    });
}

} // namespace tileinv
