#include "io/sparse.hpp"

#include "tiles/parallel.hpp"

namespace tileinv {

namespace {

constexpr Index entries_at_once = 2048;

} // namespace

SparseMatrix::SparseMatrix(MatrixInfo info, const Options& options)
    : Matrix(std::move(info)), spool_(options),
      batch_size_(Staging(options).buffer_bytes / Index{sizeof(Entry)}) {
    require_size(rows);
    require_size(columns);
    chunk_rows = rows;
    buffer_bytes = entries_at_once * sizeof(Entry);
}

void SparseMatrix::add(Index row, Index column, Complex value) {
    if (layout == Layout::row_major) {
        std::swap(row, column);
    }
    pending_.push_back({static_cast<std::int32_t>(row), static_cast<std::int32_t>(column), value});
    if (std::ssize(pending_) == batch_size_) {
        flush();
    }
}

void SparseMatrix::flush() {
    std::ranges::stable_sort(pending_, {}, &Entry::column);
    const Index first = batches_.empty() ? 0 : batches_.back().end;
    spool_.append(pending_.data(), std::ssize(pending_) * Index{sizeof(Entry)});
    batches_.push_back({first, first + std::ssize(pending_)});
    pending_ = std::vector<Entry>();
}

Index SparseMatrix::first_from(Span batch, Index column) const {
    while (!batch.empty()) {
        const Index middle = batch.begin + batch.size() / 2;
        Entry found{};
        spool_.file()->read(middle * Index{sizeof(Entry)}, &found, sizeof(Entry));
        batch = found.column < column ? Span{middle + 1, batch.end} : Span{batch.begin, middle};
    }
    return batch.begin;
}

void SparseMatrix::read(Index row, Index column, Block into, int threads) const {
    parallel_spans(threads, into.columns, into.column_bytes(), [&](Span own) {
        fill_zero(into.columns_in(own));
        std::vector<Entry> entries;
        for (const Span batch : batches_) {
            const Span wanted{first_from(batch, column + own.begin), first_from(batch, column + own.end)};
            for (const Span some : split(wanted, entries_at_once)) {
                entries.resize(some.size());
                spool_.file()->read(some.begin * Index{sizeof(Entry)}, entries.data(),
                                    some.size() * Index{sizeof(Entry)});
                for (const Entry& stored : entries) {
                    if (const Index i = stored.row - row, j = stored.column - column;
                        i >= 0 && i < into.rows) {
                        set_entry(into, i, j, entry(into, i, j) + stored.value);
                    }
                }
            }
        }
    });
}

} // namespace tileinv
