#include "algorithms/operand.hpp"

#include "tiles/buffer.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Whether a stored triangle holds a finite value other than zero, off the diagonal.
bool has_values(const Matrix& matrix, Triangle triangle) {
    bool found = false;
    for_each_piece(
        matrix, {0, matrix.rows}, {0, matrix.columns}, parallel_grain, [&](Span rows, Span columns) {
            if (found) {
                return;
            }
            const Buffer buffer(rows.size(), columns.size(), matrix.type);
            matrix.read(rows.begin, columns.begin, buffer.block(), 1);
            for (Index j = columns.begin; j < columns.end && !found; ++j) {
                const Span part =
                    rows.within(triangle == Triangle::upper ? Span{0, j} : Span{j + 1, matrix.rows});
                for (Index i = part.begin; i < part.end && !found; ++i) {
                    const Complex value = entry(buffer.block(), i - rows.begin, j - columns.begin);
                    found = value != 0.0 && std::isfinite(std::abs(value));
                }
            }
        });
    return found;
}

Triangle opposite(Triangle triangle) {
    return triangle == Triangle::upper ? Triangle::lower : Triangle::upper;
}
const char* name(Triangle triangle) { return triangle == Triangle::upper ? "upper" : "lower"; }

} // namespace

Triangle stored_triangle(Triangle named, Layout layout) {
    return layout == Layout::row_major ? opposite(named) : named;
}

bool is_the_empty_triangle(const Matrix& matrix, Triangle stored) {
    return !has_values(matrix, stored) && has_values(matrix, opposite(stored));
}

void refuse_empty_triangle(const std::string& label, Triangle named, Layout layout) {
    fail<InputError>("the {} triangle of {} is all zero, while the other is filled: did you mean --triangle "
                     "{}? It is read as {}",
                     name(named), label, name(opposite(named)), name(layout));
}

void require_real_diagonal(const std::string& label, Block columns, Index first) {
    for (Index j = 0; j < columns.columns; ++j) {
        const Complex value = entry(columns, first + j, j);
        if (std::abs(value.imag()) > 1e-6 * std::abs(value.real())) {
            fail<InputError>(
                "--triangle means a Hermitian matrix, but diagonal entry {} of {} is not real. Save a "
                "complex symmetric matrix whole",
                first + j, label);
        }
    }
}

void require_shift_fits(const Options& options, const MatrixInfo& matrix) {
    if (options.shift.size() > 1 && std::ssize(options.shift) != matrix.rows) {
        fail<InputError>("the shift has {} entries, but {} has {} rows", options.shift.size(), matrix.label,
                         matrix.rows);
    }
}

Operand Operand::of(const Matrix& matrix, const Job& job) {
    const Options& options = job.options;
    require_shift_fits(options, matrix);
    if (!options.triangle) {
        return {&matrix, std::nullopt, options.shift};
    }
    const Triangle stored = stored_triangle(*options.triangle, matrix.layout);
    job.ranks.together([&] {
        if (is_the_empty_triangle(matrix, stored)) {
            refuse_empty_triangle(matrix.label, *options.triangle, matrix.layout);
        }
    });
    return {&matrix, stored, options.shift};
}

} // namespace tileinv
