#include "runtime/operand.hpp"

#include "tiles/adapters.hpp"
#include "tiles/buffer.hpp"
#include "tiles/finite.hpp"
#include "tiles/parallel.hpp"
#include "tiles/subset.hpp"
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

/// For the diagonal as a row in host memory, from entry `first` on.
void require_real(const std::string& label, Block diagonal, Index first) {
    for (Index j = 0; j < diagonal.columns; ++j) {
        const Complex value = entry(diagonal, 0, j);
        if (std::abs(value.imag()) > 1e-6 * std::abs(value.real())) {
            fail<InputError>(
                "--triangle means a Hermitian matrix, but diagonal entry {} of {} is not real. For a "
                "complex symmetric matrix, add --structure symmetric",
                first + j, label);
        }
    }
}

} // namespace

const char* name(Triangle triangle) { return triangle == Triangle::upper ? "upper" : "lower"; }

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

void make_diagonal_real(const std::string& label, Block columns, Index first) {
    if (!is_complex(columns.type)) {
        return;
    }
    through_host(columns.below({0, first}).diagonal(), Access::update, 1, [&](Block diagonal, Index offset) {
        require_real(label, diagonal, first + offset);
        for (Index j = 0; j < diagonal.columns; ++j) {
            if (const Complex value = entry(diagonal, 0, j); std::isfinite(value.imag())) {
                set_entry(diagonal, 0, j, value.real());
            }
        }
    });
}

void require_finite_when_adjusted(const Operand& operand, const Job& job) {
    const Matrix& matrix = *operand.matrix;
    const Block array = operand.array;
    const Buffer diagonal(1, array.columns, array.type);
    copy(array.diagonal(), diagonal.block());
    if (operand.filled && is_hermitian_triangle(job.options)) {
        require_real(matrix.label, diagonal.block(), 0);
    }
    const double limit =
        is_single(array.type) ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    const std::vector<double> largest = largest_in_columns(array, job.threads, operand.filled);
    for (Index j = 0; j < array.columns; ++j) {
        if (const Span rows = rows_in_triangle(operand.filled, array.rows, j); !std::isfinite(largest[j])) {
            require_finite(matrix, array(rows, {j, j + 1}), j, rows.begin);
        }
        const Complex shifted = operand.scale * entry(diagonal.block(), 0, j) + shift_at(operand.shift, j);
        if (std::max({std::abs(shifted.real()), std::abs(shifted.imag()),
                      largest[j] * std::abs(operand.scale)}) > limit) {
            fail<InputError>("the scale or the shift takes {} beyond its type, at or near {}", matrix.label,
                             matrix.position(j, j));
        }
    }
}

void require_shift_fits(const Options& options, const MatrixInfo& matrix) {
    if (options.shift.size() > 1 && std::ssize(options.shift) != matrix.rows) {
        fail<InputError>("the shift has {} entries, but {} has {} rows", options.shift.size(), matrix.label,
                         matrix.rows);
    }
}

bool adjusts(const Options& options) {
    return options.triangle || options.subset || options.scale != 1 || !options.shift.empty();
}

Index order_of(const Options& options, Index rows) {
    if (!options.subset) {
        return rows;
    }
    require_fits(*options.subset, rows, "--subset");
    return std::ssize(options.subset->indices);
}

Operand Operand::of(Matrix& stored, Layout layout, const Job& job) {
    const Options& options = job.options;
    Operand operand{.scale = options.scale, .shift = options.shift};
    const auto filled_in = [&](Layout own) {
        return options.triangle ? std::optional(stored_triangle(*options.triangle, own)) : std::nullopt;
    };
    if (const auto filled = filled_in(stored.layout)) {
        job.ranks.together([&] {
            if (is_the_empty_triangle(stored, *filled)) {
                refuse_empty_triangle(stored.label, *options.triangle, stored.layout);
            }
        });
    }
    Matrix* matrix = &stored;
    order_of(options, stored.rows);
    if (options.subset) {
        matrix = operand.adapters
                     .emplace_back(std::make_shared<SubsetMatrix>(stored, options.subset->indices,
                                                                  filled_in(stored.layout),
                                                                  is_hermitian_triangle(options)))
                     .get();
    }
    if (layout != stored.layout) {
        matrix = operand.adapters.emplace_back(std::make_shared<TransposedMatrix>(*matrix)).get();
    }
    require_shift_fits(options, *matrix);
    operand.matrix = matrix;
    operand.filled = filled_in(layout);
    return operand;
}

} // namespace tileinv
