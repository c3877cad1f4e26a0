#include "tiles/block.hpp"

#include "tiles/parallel.hpp"

#include <bit>
#include <cstring>
#include <span>

namespace tileinv {

namespace {

constexpr Index cached_side = 64;

template <class T>
void transpose_cached(Block from, Block to, bool conjugated) {
    for (Index column = 0; column < to.columns; ++column) {
        const T* source = from.column<T>(0) + column;
        T* target = to.column<T>(column);
        for (Index row = 0; row < to.rows; ++row) {
            const T value = source[row * from.stride];
            target[row] = conjugated ? conjugate(value) : value;
        }
    }
}

template <class T>
void mirror_cached(Block square, Triangle filled) {
    for (Index column = 0; column < square.columns; ++column) {
        const Span rows = filled == Triangle::lower ? Span{0, column} : Span{column + 1, square.rows};
        for (Index row = rows.begin; row < rows.end; ++row) {
            square.column<T>(column)[row] = conjugate(square.column<T>(row)[column]);
        }
    }
}

/// Comparing bits lets NaN count as the largest.
template <class R>
TILEINV_VECTORIZED double largest_magnitude(const R* values, Index count) {
    Bits<R> largest = 0;
    for (Index i = 0; i < count; ++i) {
        largest = std::max<Bits<R>>(largest,
                                    std::bit_cast<Bits<R>>(values[i]) & std::numeric_limits<Bits<R>>::max());
    }
    return std::bit_cast<R>(largest);
}

template <class R>
TILEINV_VECTORIZED double sum_of_squares(const R* values, Index count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < count; ++i) {
        sum += static_cast<double>(values[i]) * values[i];
    }
    return sum;
}

template <class Change>
void change_each(Block block, int threads, const Change& change) {
    parallel_spans(threads, block.columns, block.column_bytes(), [&](Span columns) {
        dispatch(block.type, [&]<class T>(T) {
            for (Index j = columns.begin; j < columns.end; ++j) {
                std::transform(block.column<T>(j), block.column<T>(j) + block.rows, block.column<T>(j),
                               change);
            }
        });
    });
}

} // namespace

double largest_in(Block block, Index column) {
    return dispatch(block.type, [&]<class T>(T) {
        return largest_magnitude(block.column<Real<T>>(column), block.rows * parts_of(block.type));
    });
}

double squares_in(Block block, Index column) {
    return dispatch(block.type, [&]<class T>(T) {
        return sum_of_squares(block.column<Real<T>>(column), block.rows * parts_of(block.type));
    });
}

Complex entry(Block block, Index row, Index column) {
    return dispatch(block.type, [&]<class T>(T) { return convert<Complex>(block.column<T>(column)[row]); });
}

void set_entry(Block block, Index row, Index column, Complex value) {
    dispatch(block.type, [&]<class T>(T) { block.column<T>(column)[row] = convert<T>(value); });
}

void copy(Block from, Block to, int threads) {
    if (from.data == to.data) {
        return;
    }
    // Short columns that follow one another are copied as one.
    if (to.columns > 1 && from.stride == to.rows && to.stride == to.rows &&
        (threads == 1 || to.bytes() < parallel_grain)) {
        from = Block::packed(from.data, to.rows * to.columns, 1, from.type);
        to = Block::packed(to.data, from.rows, 1, to.type);
    }
    parallel_spans(threads, to.columns, to.column_bytes(), [&](Span columns) {
        dispatch(from.type, [&]<class From>(From) {
            dispatch(to.type, [&]<class To>(To) {
                for (Index column = columns.begin; column < columns.end; ++column) {
                    const From* source = from.column<From>(column);
                    if constexpr (std::is_same_v<From, To>) {
                        std::copy_n(source, to.rows, to.column<To>(column));
                    } else {
                        std::transform(source, source + to.rows, to.column<To>(column), convert<To, From>);
                    }
                }
            });
        });
    });
}

void transpose(Block from, Block to, bool conjugated, int threads) {
    const Index down = ceil_div(to.rows, cached_side);
    const Index across = ceil_div(to.columns, cached_side);
    parallel_spans(threads, down * across, cached_side * cached_side * size_of(to.type), [&](Span squares) {
        for (Index square = squares.begin; square < squares.end; ++square) {
            const Span rows = Span{0, cached_side}.shifted(square % down * cached_side).within({0, to.rows});
            const Span columns =
                Span{0, cached_side}.shifted(square / down * cached_side).within({0, to.columns});
            dispatch(to.type, [&]<class T>(T) {
                transpose_cached<T>(from(columns, rows), to(rows, columns), conjugated);
            });
        }
    });
}

void mirror(Block square, Triangle filled, int threads) {
    if (square.rows <= cached_side) {
        dispatch(square.type, [&]<class T>(T) { mirror_cached<T>(square, filled); });
        return;
    }
    const Span first{0, square.rows / 2};
    const Span second{first.end, square.rows};
    const Block lower = square(second, first);
    const Block upper = square(first, second);
    transpose(filled == Triangle::lower ? lower : upper, filled == Triangle::lower ? upper : lower, true,
              threads);
    // Small triangles are too short to share, so the two halves take half the threads each.
    parallel_for(square.bytes() > 8 * parallel_grain ? threads : 1, 2, [&](Index half) {
        const Span span = half == 0 ? first : second;
        mirror(square(span, span), filled, (threads + 1) / 2);
    });
}

void transpose_in_place(Block square, int threads) {
    const std::vector<Span> sides = split({0, square.rows}, cached_side);
    parallel_for(square.bytes() > parallel_grain ? threads : 1, std::ssize(sides), [&](Index across) {
        std::vector<std::byte> spare(cached_side * cached_side * size_of(square.type));
        for (const Span rows : std::span(sides).subspan(across)) {
            const Block lower = square(rows, sides[across]);
            const Block upper = square(sides[across], rows);
            const Block saved = Block::packed(spare.data(), upper.rows, upper.columns, square.type);
            transpose(lower, saved, false);
            if (lower.data != upper.data) {
                transpose(upper, lower, false);
            }
            copy(saved, upper);
        }
    });
}

void conjugate_in_place(Block block, int threads) {
    if (is_complex(block.type)) {
        change_each(block, threads, [](auto value) { return conjugate(value); });
    }
}

void multiply_in_place(Block block, double factor, int threads) {
    if (factor != 1) {
        change_each(block, threads,
                    [factor]<class T>(T value) { return convert<T>(convert<Wide<T>>(value) * factor); });
    }
}

void fill_zero(Block block, int threads) {
    parallel_spans(threads, block.columns, block.column_bytes(), [&](Span columns) {
        for (Index column = columns.begin; column < columns.end; ++column) {
            std::memset(block.at(0, column), 0, block.column_bytes());
        }
    });
}

} // namespace tileinv
