#include "tiles/matrix.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <atomic>

namespace tileinv {

namespace {

Block part_at(Block whole, Index row, Index column, Block like) {
    return whole({row, row + like.rows}, {column, column + like.columns});
}

/// Pieces of `span` that end on multiples of `step`.
std::vector<Span> aligned_pieces(Span span, Index step) {
    std::vector<Span> pieces = split({span.begin / step * step, span.end}, step);
    for (Span& piece : pieces) {
        piece = piece.within(span);
    }
    return pieces;
}

} // namespace

void require_size(Index size) {
    if (size < 1 || size > largest_size) {
        fail<InputError>("a matrix must have from 1 to {} rows and columns, not {}", largest_size, size);
    }
}

void Matrix::read(Index /*row*/, Index /*column*/, Block /*into*/, int /*threads*/) const {
    throw std::logic_error(label + " cannot be read");
}

void Matrix::write(Index /*row*/, Index /*column*/, Block /*from*/, int /*threads*/) {
    throw std::logic_error(label + " cannot be written");
}

std::string Matrix::position(Index row, Index column) const {
    if (layout == Layout::row_major) {
        std::swap(row, column);
    }
    return fmt::format("row {}, column {} (counting from 0)", row, column);
}

MemoryMatrix::MemoryMatrix(Block block, Layout layout)
    : Matrix({.rows = block.rows,
              .columns = block.columns,
              .type = block.type,
              .layout = layout,
              .quick = block.card == nullptr}),
      block_(block) {}

void MemoryMatrix::read(Index row, Index column, Block into, int threads) const {
    copy(part_at(block_, row, column, into), into, threads);
}

void MemoryMatrix::write(Index row, Index column, Block from, int threads) {
    copy(from, part_at(block_, row, column, from), threads);
}

RowsMatrix::RowsMatrix(Scalar type, std::vector<void*> lines)
    : Matrix({.rows = std::ssize(lines),
              .columns = std::ssize(lines),
              .type = type,
              .layout = Layout::row_major,
              .quick = true}),
      lines_(std::move(lines)) {}

Block RowsMatrix::line(Index column, Span some_rows) const {
    return Block::packed(lines_[column], rows, 1, type).rows_in(some_rows);
}

void RowsMatrix::read(Index row, Index column, Block into, int threads) const {
    parallel_spans(threads, into.columns, into.column_bytes(), [&](Span span) {
        for (Index j = span.begin; j < span.end; ++j) {
            copy(line(column + j, {row, row + into.rows}), into.columns_in({j, j + 1}));
        }
    });
}

void RowsMatrix::write(Index row, Index column, Block from, int threads) {
    parallel_spans(threads, from.columns, from.column_bytes(), [&](Span span) {
        for (Index j = span.begin; j < span.end; ++j) {
            copy(from.columns_in({j, j + 1}), line(column + j, {row, row + from.rows}));
        }
    });
}

BatchMatrix::BatchMatrix(Block first, Layout layout, Index count, Index stride, const char* label)
    : Matrix({.rows = first.rows,
              .columns = count * first.columns,
              .type = first.type,
              .layout = layout,
              .label = label,
              .chunk_rows = first.rows,
              .chunk_columns = first.columns}),
      first_(first), stride_(stride) {}

template <class Move>
void BatchMatrix::for_each_run(Index column, Block block, const Move& move) const {
    const Index step = stride_ == first_.stride * first_.columns ? block.columns : first_.columns;
    for (Index j = 0; j < block.columns; j += step) {
        move(Block{first_.at((column + j) / first_.columns * stride_, 0), rows, step, first_.stride, type,
                   first_.card},
             block.columns_in({j, j + step}));
    }
}

void BatchMatrix::read(Index /*row*/, Index column, Block into, int threads) const {
    for_each_run(column, into, [&](Block own, Block other) { copy(own, other, threads); });
}

void BatchMatrix::write(Index /*row*/, Index column, Block from, int threads) {
    for_each_run(column, from, [&](Block own, Block other) { copy(other, own, threads); });
}

bool BatchMatrix::is_finite(int threads) const {
    std::atomic<bool> finite = true;
    parallel_spans(threads, columns / first_.columns, first_.bytes(), [&](Span members) {
        for_each_run(members.begin * first_.columns,
                     {first_.data, rows, members.size() * first_.columns, 0, type},
                     [&](Block own, Block /*other*/) {
                         const Block lines = own.stride == rows
                                                 ? Block{own.data, rows * own.columns, 1, 0, type, own.card}
                                                 : own;
                         for (const double largest : largest_in_columns(lines, 1)) {
                             if (!std::isfinite(largest)) {
                                 finite = false;
                             }
                         }
                     });
    });
    return finite;
}

CallbackMatrix::CallbackMatrix(Scalar type, Index n, SupplyColumns<void> supply, ReceiveColumn<void> receive)
    : Matrix({.rows = n, .columns = n, .type = type, .chunk_rows = n}), supply_(std::move(supply)),
      receive_(std::move(receive)) {}

void CallbackMatrix::read(Index row, Index column, Block into, int threads) const {
    if (into.type == type && into.rows == rows) {
        supply_(column, into.columns, into.data, into.stride);
        return;
    }
    const Index step = std::clamp<Index>(16 * parallel_grain / (rows * size_of(type)), 1, into.columns);
    const Buffer buffer(rows, step, type);
    for (const Span span : split({0, into.columns}, step)) {
        supply_(column + span.begin, span.size(), buffer.data(), rows);
        copy(buffer.block()({row, row + into.rows}, {0, span.size()}), into.columns_in(span), threads);
    }
}

void CallbackMatrix::write(Index /*row*/, Index column, Block from, int /*threads*/) {
    const std::lock_guard lock(receiving_);
    const Buffer converted(rows, from.type == type ? 0 : 1, type);
    for (Index j = 0; j < from.columns; ++j) {
        const Block values = from.type == type ? from.columns_in({j, j + 1}) : converted.block();
        copy(from.columns_in({j, j + 1}), values);
        receive_(column + j, values.data);
    }
}

void for_each_piece(const MatrixInfo& matrix, Span rows, Span columns, Index bytes,
                    const std::function<void(Span, Span)>& body) {
    if (rows.empty() || columns.empty()) {
        return;
    }
    const Index entries = bytes / size_of(matrix.type);
    const auto in_chunks = [](Index length, Index chunk) {
        return std::max<Index>(length / chunk, 1) * chunk;
    };
    const Index across = in_chunks(entries / rows.size(), matrix.chunk_columns);
    const Index down = entries / std::min(across, columns.size());
    for (const Span some_columns : aligned_pieces(columns, across)) {
        if (down >= rows.size()) {
            body(rows, some_columns);
            continue;
        }
        for (const Span some_rows : aligned_pieces(rows, in_chunks(down, matrix.chunk_rows))) {
            body(some_rows, some_columns);
        }
    }
}

void copy(const Matrix& from, Matrix& to, Index bytes, int threads,
          const std::function<void(double)>& progress) {
    double done = 0;
    for_each_piece(from, {0, from.rows}, {0, from.columns}, bytes, [&](Span rows, Span columns) {
        const Buffer buffer(rows.size(), columns.size(), from.type);
        from.read(rows.begin, columns.begin, buffer.block(), threads);
        to.write(rows.begin, columns.begin, buffer.block(), threads);
        done += static_cast<double>(rows.size() * columns.size());
        progress(done / static_cast<double>(from.rows * from.columns));
    });
}

} // namespace tileinv
