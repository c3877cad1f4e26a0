#include "tiles/block.hpp"

#include "tiles/buffer.hpp"
#include "tiles/card.hpp"
#include "tiles/parallel.hpp"

#include <bit>
#include <cstring>
#include <span>

namespace tileinv {

namespace {

constexpr Index cached_side = 64;

template <class T>
T transposed_value(T from, T to, Transposing how) {
    const T value = how.conjugated ? conjugate(from) : from;
    return how.averaged ? value / Real<T>{2} + to / Real<T>{2} : value;
}

template <class T>
void transpose_cached(Block from, Block to, Transposing how) {
    for (Index column = 0; column < to.columns; ++column) {
        const T* source = from.column<T>(0) + column;
        T* target = to.column<T>(column);
        for (Index row = 0; row < to.rows; ++row) {
            target[row] = transposed_value(source[row * from.stride], how.averaged ? target[row] : T{}, how);
        }
    }
}

template <class T>
void mirror_cached(Block square, Triangle filled, Transposing how) {
    for (Index column = 0; column < square.columns; ++column) {
        const Span rows = filled == Triangle::lower ? Span{0, column} : Span{column + 1, square.rows};
        transpose_cached<T>(square({column, column + 1}, rows), square(rows, {column, column + 1}), how);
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

/// `of_column` measures one in host memory.
template <class Measure>
std::vector<double> each_column(Block block, int threads, std::optional<Triangle> only, Index first,
                                double Card::ColumnSize::*on_card, const Measure& of_column) {
    std::vector<double> found(block.columns);
    if (block.card != nullptr && !block.empty()) {
        std::ranges::transform(block.card->measure_columns(block, only, first), found.begin(), on_card);
        return found;
    }
    parallel_spans(threads, block.empty() ? 0 : block.columns, block.column_bytes(), [&](Span some) {
        for (Index j = some.begin; j < some.end; ++j) {
            found[j] = of_column(block.rows_in(rows_in_triangle(only, block.rows, first + j)), j);
        }
    });
    return found;
}

} // namespace

std::vector<double> largest_in_columns(Block block, int threads, std::optional<Triangle> only, Index first) {
    return each_column(block, threads, only, first, &Card::ColumnSize::largest, largest_in);
}

std::vector<double> squares_in_columns(Block block, int threads) {
    return each_column(block, threads, {}, 0, &Card::ColumnSize::squares, squares_in);
}

double largest_in(Block block, Index column) {
    if (block.card != nullptr) {
        return largest_in_columns(block.columns_in({column, column + 1}), 1)[0];
    }
    return dispatch(block.type, [&]<class T>(T) {
        return largest_magnitude(block.column<Real<T>>(column), block.rows * parts_of(block.type));
    });
}

double squares_in(Block block, Index column) {
    if (block.card != nullptr) {
        return squares_in_columns(block.columns_in({column, column + 1}), 1)[0];
    }
    return dispatch(block.type, [&]<class T>(T) {
        return sum_of_squares(block.column<Real<T>>(column), block.rows * parts_of(block.type));
    });
}

Complex entry(Block block, Index row, Index column) {
    if (Complex value; block.card != nullptr) {
        copy(block({row, row + 1}, {column, column + 1}), Block::packed(&value, 1, 1, Scalar::complex128));
        return value;
    }
    return dispatch(block.type, [&]<class T>(T) { return convert<Complex>(block.column<T>(column)[row]); });
}

void set_entry(Block block, Index row, Index column, Complex value) {
    if (block.card != nullptr) {
        copy(Block::packed(&value, 1, 1, Scalar::complex128), block({row, row + 1}, {column, column + 1}));
        return;
    }
    dispatch(block.type, [&]<class T>(T) { block.column<T>(column)[row] = convert<T>(value); });
}

void copy(Block from, Block to, int threads) {
    if (from.data == to.data) {
        return;
    }
    if (from.card != nullptr || to.card != nullptr) {
        copy_with_card(from, to, threads);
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

void transpose(Block from, Block to, Transposing how, int threads) {
    if (to.card != nullptr) {
        to.card->transpose(from, to, how, {});
        return;
    }
    const Index down = ceil_div(to.rows, cached_side);
    const Index across = ceil_div(to.columns, cached_side);
    parallel_spans(threads, down * across, cached_side * cached_side * size_of(to.type), [&](Span squares) {
        for (Index square = squares.begin; square < squares.end; ++square) {
            const Span rows = Span{0, cached_side}.shifted(square % down * cached_side).within({0, to.rows});
            const Span columns =
                Span{0, cached_side}.shifted(square / down * cached_side).within({0, to.columns});
            dispatch(to.type,
                     [&]<class T>(T) { transpose_cached<T>(from(columns, rows), to(rows, columns), how); });
        }
    });
}

void mirror(Block square, Triangle filled, Transposing how, int threads) {
    if (square.card != nullptr) {
        square.card->transpose(square, square, how, opposite(filled));
        return;
    }
    if (square.rows <= cached_side) {
        dispatch(square.type, [&]<class T>(T) { mirror_cached<T>(square, filled, how); });
        return;
    }
    const Span first{0, square.rows / 2};
    const Span second{first.end, square.rows};
    const Block lower = square(second, first);
    const Block upper = square(first, second);
    transpose(filled == Triangle::lower ? lower : upper, filled == Triangle::lower ? upper : lower, how,
              threads);
    // Small triangles are too short to share, so the two halves take half the threads each.
    parallel_for(square.bytes() > 8 * parallel_grain ? threads : 1, 2, [&](Index half) {
        const Span span = half == 0 ? first : second;
        mirror(square(span, span), filled, how, (threads + 1) / 2);
    });
}

void transpose_in_place(Block square, int threads) {
    const bool on_host = square.card == nullptr;
    const Index side = std::min<Index>(on_host ? cached_side : 2048, square.rows);
    const std::vector<Span> sides = split({0, square.rows}, side);
    parallel_for(on_host && square.bytes() > parallel_grain ? threads : 1, std::ssize(sides),
                 [&](Index across) {
                     const Buffer spare(side, side, square.type, square.card);
                     for (const Span rows : std::span(sides).subspan(across)) {
                         const Block lower = square(rows, sides[across]);
                         const Block upper = square(sides[across], rows);
                         const Block saved = spare.block()({0, upper.rows}, {0, upper.columns});
                         transpose(lower, saved, false);
                         if (lower.data != upper.data) {
                             transpose(upper, lower, false);
                         }
                         copy(saved, upper);
                     }
                 });
}

void conjugate_in_place(Block block, int threads) {
    if (is_complex(block.type) && block.card != nullptr) {
        block.card->convert(block, block, 1, -1);
    } else if (is_complex(block.type)) {
        change_each(block, threads, [](auto value) { return conjugate(value); });
    }
}

void multiply_in_place(Block block, double factor, int threads) {
    if (factor != 1 && block.card != nullptr) {
        block.card->convert(block, block, factor, factor);
    } else if (factor != 1) {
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
