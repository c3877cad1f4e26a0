#include "checks/exact_symmetry.hpp"

#include "tiles/parallel.hpp"

#include <bit>

namespace tileinv {

namespace {

/// Of entry (i, j) of the lower triangle. Adding 0 makes -0 the same as 0.
template <class T>
std::uint64_t hash_of(Index i, Index j, T value) {
    const auto bits = [](double part) { return std::bit_cast<std::uint64_t>(part + 0.0); };
    const std::uint64_t hash = mix(mix((i << 32) + j) ^ bits(std::real(value)));
    return is_complex_v<T> ? mix(hash ^ bits(std::imag(value))) : hash;
}

} // namespace

void ExactSymmetry::add(Block columns, Index first, int threads) {
    parallel_spans(threads, columns.columns, columns.column_bytes(), [&](Span some) {
        dispatch(columns.type, [&]<class T>(T) {
            std::uint64_t balance = 0;
            for (Index j = first + some.begin; j < first + some.end; ++j) {
                const T* values = columns.column<T>(j - first);
                for (Index i = 0; i <= j; ++i) {
                    balance -= hash_of(j, i, conjugate(values[i]));
                }
                for (Index i = j; i < columns.rows; ++i) {
                    balance += hash_of(i, j, values[i]);
                }
            }
            balance_ += balance;
        });
    });
}

} // namespace tileinv
