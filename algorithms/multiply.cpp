#include "algorithms/factoring.hpp"
#include "algorithms/operations.hpp"
#include "tiles/adapters.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Freivalds' check: C V against A (B V), in each row relative to that row's sum in |A| |B|.
void multiply_in_run(Job& job, const Matrix& a, const Matrix& b, const Destination& c,
                     const Workload& workload, const std::vector<Block>& arrays) {
    Factors none(0);
    const Matrix blank({.rows = a.rows, .columns = b.columns});
    Run run(job, workload, {{&a}, {&blank}, {&b}}, c, none, arrays);
    const auto pass = [&](int operand, const Matrix& matrix,
                          const std::function<RowSums::Column(Index)>& column) {
        RowSums sums(matrix.rows);
        run.originals().visit(operand, "scan", [&](Block columns, Index first) {
            require_no_underflow(matrix, columns, first);
            sums.add(
                columns, columns.type, [&](Index j) { return column(first + j); }, job.threads);
            for (Index i = 0; i < matrix.rows; ++i) {
                if (!std::isfinite(sums.magnitude_sum(i))) {
                    require_finite(matrix, columns, first);
                    refuse_too_large(Scalar::float64, Scalar::float64);
                }
            }
            return true;
        });
        return sums;
    };
    guarding_checkpoint(run, [&] {
        const RowSums of_b = pass(2, b, [](Index j) { return RowSums::Column{1, probe_row(j)}; });
        const RowSums expected = pass(0, a, [&](Index j) {
            const double size = of_b.magnitude_sum(j);
            return RowSums::Column{size, of_b.products(j) * (size > 0 ? 1 / size : 0)};
        });
        std::optional<RowSums> found;
        const ResultCheck check{.start = [&] { found.emplace(a.rows); },
                                .add =
                                    [&](const Tile& /*tile*/, const ResultColumns& columns) {
                                        found->add(
                                            columns.block.rows_in({0, a.rows}), job.report.type,
                                            [&](Index j) {
                                                return RowSums::Column{1, probe_row(columns.place(j))};
                                            },
                                            job.threads);
                                    }};
        run.compute(workload, Structure::general, check);

        const Scalar coarsest = is_single(job.report.type) ? job.report.type : workload.shape.type;
        const double tiniest =
            is_single(coarsest) ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
        double absolute_error = 0;
        double norm = 0;
        for (Index i = 0; i < a.rows; ++i) {
            if (!std::isfinite(found->magnitude_sum(i))) {
                refuse_too_large(workload.shape.type, job.report.type);
            }
            if (is_single(coarsest) && expected.magnitude_sum(i) > 0 && expected.magnitude_sum(i) < tiniest) {
                fail<SingularError>("the result is too small for single precision: ask for double");
            }
            const double scale = 1 / std::max(expected.magnitude_sum(i), tiniest);
            const double residual =
                std::sqrt(squared_distance(found->products(i) * scale, expected.products(i) * scale) / 8);
            job.report.residual = std::max(job.report.residual, residual);
            absolute_error = std::hypot(absolute_error, residual / scale);
            norm = std::hypot(norm, std::sqrt(sum_of_squares(expected.products(i) * scale) / 8) / scale);
        }
        job.report.error = absolute_error == 0 ? 0 : absolute_error / norm;
        // The worst that rounding can do to a sum of this many terms.
        if (job.report.residual > static_cast<double>(a.columns + b.columns + 16) * unit_roundoff(coarsest)) {
            if (!job.options.force) {
                fail<SingularError>("the product failed its check, with a relative error of {:.1e}",
                                    job.report.residual);
            }
            job.report.passed = false;
            job.report.warnings.emplace_back("written only by force: the product failed its check");
        }
        run.publish();
    });
}

} // namespace

Report multiply(Job& job, Matrix& a, Matrix& b, const Destination& c) {
    if (!job.options.shift.empty() || job.options.triangle) {
        fail<InputError>("multiply takes neither --shift nor --triangle");
    }
    const Scalar type = job.arithmetic(is_complex(a.type) || is_complex(b.type));
    job.describe(a, *c.matrix, type);
    job.report.operation = Operation::multiply;
    // Row-major matrices are stored as their transposes, and Cᵀ = Bᵀ Aᵀ.
    const Layout layout = c.matrix->layout;
    const InLayout left(layout == Layout::row_major ? b : a, layout);
    const InLayout right(layout == Layout::row_major ? a : b, layout);
    std::vector<Block> arrays;
    for (const Matrix* matrix : {&*left, c.matrix, &*right}) {
        if (const auto* memory = dynamic_cast<const MemoryMatrix*>(matrix);
            memory != nullptr && matrix->type == type) {
            arrays.push_back(memory->block());
        }
    }
    const bool in_place = arrays.size() == 3 && !job.options.checkpoint;
    const Workload workload = multiplication((*left).rows, (*left).columns, (*right).columns, type, in_place);
    multiply_in_run(job, *left, *right, c, workload, in_place ? arrays : std::vector<Block>{});
    return job.finish(workload.flops);
}

} // namespace tileinv
