#include "runtime/operand.hpp"

#include "codelets/blas.hpp"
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

Triangle opposite(Triangle triangle) {
    return triangle == Triangle::upper ? Triangle::lower : Triangle::upper;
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
    require_real_diagonal(label, columns, first);
    for (Index j = 0; j < columns.columns && is_complex(columns.type); ++j) {
        if (const Complex value = entry(columns, first + j, j); std::isfinite(value.imag())) {
            set_entry(columns, first + j, j, value.real());
        }
    }
}

void require_finite_when_adjusted(const Operand& operand, int threads) {
    const Matrix& matrix = *operand.matrix;
    const Block array = operand.array;
    if (operand.filled) {
        require_real_diagonal(matrix.label, array, 0);
    }
    const Part part = !operand.filled                     ? Part::all
                      : operand.filled == Triangle::upper ? Part::upper
                                                          : Part::lower;
    const double limit =
        is_single(array.type) ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    parallel_spans(threads, array.columns, array.column_bytes(), [&](Span some) {
        for (Index j = some.begin; j < some.end; ++j) {
            const Span rows = rows_of(part, array.rows, j);
            const double largest = largest_in(array.rows_in(rows), j);
            if (!std::isfinite(largest)) {
                require_finite(matrix, array(rows, {j, j + 1}), j, rows.begin);
            }
            const Complex shifted = operand.scale * entry(array, j, j) + shift_at(operand.shift, j);
            if (std::max({std::abs(shifted.real()), std::abs(shifted.imag()),
                          largest * std::abs(operand.scale)}) > limit) {
                fail<InputError>("the scale or the shift takes {} beyond its type, at or near {}",
                                 matrix.label, matrix.position(j, j));
            }
        }
    });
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
                                                                  filled_in(stored.layout)))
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

Block Operand::array_in(Scalar type) const {
    const auto* memory = dynamic_cast<const MemoryMatrix*>(matrix);
    return memory != nullptr && memory->type == type ? memory->block() : Block{};
}

} // namespace tileinv
