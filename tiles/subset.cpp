#include "tiles/subset.hpp"

#include "tiles/buffer.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

constexpr Index piece_bytes = 32 * parallel_grain;

/// A line of the inner matrix, and where it goes.
struct Line {
    Index source;
    Index place;
};

std::vector<Line> in_source_order(std::span<const Index> chosen) {
    std::vector<Line> lines;
    for (const Index source : chosen) {
        lines.push_back({source, std::ssize(lines)});
    }
    std::ranges::sort(lines, {}, &Line::source);
    return lines;
}

std::span<const Line> within(std::span<const Line> lines, Span sources) {
    return {std::ranges::lower_bound(lines, sources.begin, {}, &Line::source),
            std::ranges::lower_bound(lines, sources.end, {}, &Line::source)};
}

Span extent_of(std::span<const Line> lines) { return {lines.front().source, lines.back().source + 1}; }

/// Splits where a gap is worth skipping: it spans a chunk, and outweighs another call.
std::vector<std::span<const Line>> runs_of(std::span<const Line> columns, const Matrix& matrix, Index rows) {
    const Index longest_gap =
        std::max(matrix.chunk_columns, parallel_grain / 64 / (rows * size_of(matrix.type)));
    std::vector<std::span<const Line>> runs;
    for (auto first = columns.begin(); first != columns.end();) {
        auto last = std::adjacent_find(first, columns.end(),
                                       [&](Line a, Line b) { return b.source - a.source > longest_gap; });
        last += last != columns.end() ? 1 : 0;
        runs.emplace_back(std::exchange(first, last), last);
    }
    return runs;
}

/// Calls `take(row, column, value)` for each entry of `matrix` at these lines, from several threads.
template <class T, class Take>
void gather(const Matrix& matrix, std::span<const Line> rows, std::span<const Line> columns, int threads,
            const Take& take) {
    const auto scatter = [&](Block stored, Index top, Index left, std::span<const Line> down,
                             std::span<const Line> across, int own_threads) {
        parallel_spans(own_threads, std::ssize(across), std::ssize(down) * Index{sizeof(T)}, [&](Span some) {
            for (const Line column : across.subspan(some.begin, some.size())) {
                const T* values = stored.column<T>(column.source - left);
                for (const Line row : down) {
                    take(row, column, values[row.source - top]);
                }
            }
        });
    };
    if (const Block array = matrix.host_array_in(scalar_of<T>()); !array.empty()) {
        scatter(array, 0, 0, rows, columns, threads);
        return;
    }
    for_each_piece(
        matrix, extent_of(rows), extent_of(columns), piece_bytes, [&](Span some_rows, Span some_columns) {
            const std::span<const Line> down = within(rows, some_rows);
            if (down.empty()) {
                return;
            }
            const Span height = extent_of(down);
            const auto runs = runs_of(within(columns, some_columns), matrix, height.size());
            // The user's callbacks, which deal in whole columns, take one call at a time.
            const bool shares_runs = std::ssize(runs) >= 2 * threads && matrix.chunk_rows < matrix.rows;
            parallel_for(shares_runs ? threads : 1, std::ssize(runs), [&](Index index) {
                const Span across = extent_of(runs[index]);
                const Buffer buffer(height.size(), across.size(), scalar_of<T>());
                matrix.read(height.begin, across.begin, buffer.block(), shares_runs ? 1 : threads);
                scatter(buffer.block(), height.begin, across.begin, down, runs[index],
                        shares_runs ? 1 : threads);
            });
        });
}

MatrixInfo subset_of(MatrixInfo info, Index size) {
    info.rows = info.columns = size;
    info.chunk_rows = std::min(info.chunk_rows, size);
    info.chunk_columns = std::min(info.chunk_columns, size);
    info.label = "the subset of " + info.label;
    info.quick = false;
    return info;
}

} // namespace

void require_fits(const IndexSet& set, Index size, const char* option) {
    if (set.mask_length.value_or(size) != size) {
        fail<InputError>("the mask of {} has {} entries, but the matrix has {} rows", option,
                         set.mask_length.value_or(0), size);
    }
    if (set.indices.empty()) {
        fail<InputError>("{} chooses nothing", option);
    }
    std::vector<bool> seen(size);
    for (const Index index : set.indices) {
        if (index < 0 || index >= size) {
            fail<InputError>("{} names {}, but the matrix has {} rows, which count from 0", option, index,
                             size);
        }
        if (seen[index]) {
            fail<InputError>("{} names {} twice", option, index);
        }
        seen[index] = true;
    }
}

SubsetMatrix::SubsetMatrix(const Matrix& inner, std::span<const Index> chosen, std::optional<Triangle> filled,
                           bool conjugated)
    : Matrix(subset_of(inner, std::ssize(chosen))), inner_(inner), chosen_(chosen),
      crossed_(std::ranges::is_sorted(chosen) ? std::nullopt : filled), conjugated_(conjugated) {}

void SubsetMatrix::read(Index row, Index column, Block into, int threads) const {
    if (into.empty()) {
        return;
    }
    const std::vector<Line> down = in_source_order(chosen_.subspan(row, into.rows));
    const std::vector<Line> across = in_source_order(chosen_.subspan(column, into.columns));
    dispatch(into.type, [&]<class T>(T) {
        T* const values = into.column<T>(0);
        gather<T>(inner_, down, across, threads,
                  [&](Line i, Line j, T value) { values[i.place + j.place * into.stride] = value; });
        if (!crossed_) {
            return;
        }
        gather<T>(inner_, across, down, threads, [&](Line j, Line i, T value) {
            if (crossed_ == Triangle::lower ? i.source < j.source : i.source > j.source) {
                values[i.place + j.place * into.stride] = conjugated_ ? conjugate(value) : value;
            }
        });
    });
}

} // namespace tileinv
