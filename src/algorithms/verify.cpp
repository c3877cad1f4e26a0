#include "algorithms/operations.hpp"
#include "algorithms/originals.hpp"
#include "algorithms/verdict.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// ‖A X - I‖ for the scaled matrices, which is the small residual of an inverse that was solved for.
double other_residual(Job& job, Originals& originals, const Scan& scan) {
    const Index n = std::ssize(scan.row_scales);
    RowSums of_x(n);
    RowSums of_a(n);
    originals.visit(1, "check", [&](Block columns, Index first) {
        of_x.add(
            columns, columns.type,
            [&](Index j) {
                return RowSums::Column{1 / scan.row_scales[first + j], probe_row(first + j)};
            },
            job.threads);
        return true;
    });
    originals.visit(0, "check", [&](Block columns, Index first) {
        of_a.add(
            columns, columns.type,
            [&](Index j) {
                const double scale = scan.column_scales[first + j];
                return RowSums::Column{scale, of_x.products(first + j) * (1 / scale)};
            },
            job.threads);
        return true;
    });
    double squares = 0;
    for (Index i = 0; i < n; ++i) {
        squares += squared_distance(of_a.products(i) * scan.row_scales[i], probe_row(i));
    }
    return std::sqrt(squares / 8);
}

void measure(Job& job, const Matrix& a, const Matrix& x, Scalar type) {
    const Workload workload{.shape = {{{a.rows, a.rows}, {a.rows, a.rows}}, type},
                            .streams = true,
                            .reader_bytes = std::max(a.buffer_bytes, x.buffer_bytes)};
    const Plan plan = job.place(workload, {}).plan;
    const Tiling tiling(workload.shape, plan.width);
    const Site site(plan, tiling, 0, {});
    Originals originals(job, {Operand::of(a, job), {&x}});
    originals.attach(plan, tiling, site);
    if (site.tiles().columns <
        std::max({a.chunk_columns, x.chunk_columns, job.options.triangle ? a.chunk_rows : 0})) {
        originals.restage(site.tiles().columns, job.options.scratch.empty() ? "." : job.options.scratch);
    }
    job.book(&Seconds::start);

    Scan scan(a, Scan::Kind::general);
    originals.visit(0, "scan",
                    [&](Block columns, Index first) { return scan.add(columns, first, job.threads); });
    scan.finish(job.ranks);
    job.book(&Seconds::scan);
    InverseCheck check(scan);
    originals.visit(1, "check", [&](Block columns, Index first) {
        check.add({columns, [&](Index j) { return first + j; }}, columns.type, job.threads);
        return true;
    });
    check.finish(job.ranks, job.report);
    if (!(job.report.residual < 1e-12)) {
        job.report.residual = std::min(job.report.residual, other_residual(job, originals, scan));
    }
    job.book(&Seconds::compute);
}

} // namespace

Report verify(Job& job, const Matrix& a, const Matrix& x) {
    if (a.rows != x.rows) {
        fail<InputError>("{} has {} rows, but {} has {}", a.label, a.rows, x.label, x.rows);
    }
    const Scalar type =
        scalar_with(is_complex(job.arithmetic(is_complex(a.type) || is_complex(x.type))), false);
    job.describe(a, x, x.type);
    measure(job, a, x, type);
    if (!std::isfinite(job.report.residual)) {
        fail<SingularError>(
            "{} is not the inverse of {}: it holds NaN, Inf or missing values, or is far too large", x.label,
            a.label);
    }
    if (job.report.residual >= largest_residual) {
        fail<SingularError>("{} is not the inverse of {}: it failed the check with a residual of {:.1e}",
                            x.label, a.label, job.report.residual);
    }
    judge({a, type}, {}, false, job.report);
    return job.finish(0);
}

} // namespace tileinv
