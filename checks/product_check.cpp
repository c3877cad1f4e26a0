#include "checks/product_check.hpp"

#include "checks/verdict.hpp"
#include "tiles/finite.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

RowSums sum_rows(Job& job, Originals& originals, int operand, const Matrix& matrix,
                 const RowSums::Columns& column) {
    RowSums sums(matrix.rows);
    originals.visit(operand, "scan", [&](Block columns, Index first) {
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
    sums.combine(job.ranks);
    return sums;
}

} // namespace

ProductCheck::ProductCheck(Job& job, Originals& originals, const Matrix& a, const Matrix& b, Scalar type)
    : job_(job), type_(type), rows_(a.rows), terms_(a.columns + b.columns) {
    const RowSums of_b = sum_rows(job, originals, 2, b, [](Index j) {
        return RowSums::Column{1, probe_row(j)};
    });
    expected_ = sum_rows(job, originals, 0, a, [&](Index j) {
        const double size = of_b.magnitude_sum(j);
        return RowSums::Column{size, of_b.products(j) * (size > 0 ? 1 / size : 0)};
    });
}

void ProductCheck::add(const Tile& /*tile*/, const ResultColumns& columns) {
    found_.add(
        columns.block, job_.report.type,
        [&](Index j) {
            return RowSums::Column{1, probe_row(columns.place(j))};
        },
        job_.threads);
}

void ProductCheck::judge() {
    Report& report = job_.report;
    found_.combine(job_.ranks);
    const Scalar coarsest = is_single(report.type) ? report.type : type_;
    const double tiniest =
        is_single(coarsest) ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    double absolute_error = 0;
    double norm = 0;
    for (Index i = 0; i < rows_; ++i) {
        if (!std::isfinite(found_.magnitude_sum(i))) {
            refuse_too_large(type_, report.type);
        }
        if (is_single(coarsest) && expected_.magnitude_sum(i) > 0 && expected_.magnitude_sum(i) < tiniest) {
            fail<SingularError>("the result is too small for single precision: ask for double");
        }
        const double scale = 1 / std::max(expected_.magnitude_sum(i), tiniest);
        const double residual =
            std::sqrt(squared_distance(found_.products(i) * scale, expected_.products(i) * scale) / 8);
        report.residual = std::max(report.residual, residual);
        absolute_error = std::hypot(absolute_error, residual / scale);
        norm = std::hypot(norm, std::sqrt(sum_of_squares(expected_.products(i) * scale) / 8) / scale);
    }
    report.error = absolute_error == 0 ? 0 : absolute_error / norm;

    // The worst that rounding can do to a sum of this many terms.
    if (report.residual > static_cast<double>(terms_ + 16) * unit_roundoff(coarsest)) {
        if (!job_.options.force) {
            fail<SingularError>("the product failed its check, with a relative error of {:.1e}",
                                report.residual);
        }
        report.passed = false;
        report.warnings.emplace_back("written only by force: the product failed its check");
    }
}

} // namespace tileinv
