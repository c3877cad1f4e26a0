#include "algorithms/operations.hpp"
#include "checks/verdict.hpp"
#include "io/convention.hpp"
#include "runtime/originals.hpp"
#include "tiles/parallel.hpp"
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

/// Keeps each column of a matrix as its products with the probes. A column may be written again.
class Sketch : public Matrix {
public:
    Sketch(Index n, Scalar type, Layout layout)
        : Matrix({.rows = n, .columns = n, .type = type, .layout = layout}), probes_(n), products_(n) {
        for (Index row = 0; row < n; ++row) {
            probes_[row] = probe_row(row) * (1 / static_cast<double>(2 * n)); // so that no sum overflows
        }
    }

    void write(Index /*row*/, Index column, Block from, int threads) override {
        parallel_spans(threads, from.columns, from.column_bytes(), [&](Span some) {
            for (Index j = some.begin; j < some.end; ++j) {
                Products sums{};
                for (Index i = 0; i < rows; ++i) {
                    std::ranges::transform(sums, probes_[i], sums.begin(),
                                           [value = entry(from, i, j)](Complex sum, double probe) {
                                               return sum + value * probe;
                                           });
                }
                products_[column + j] = sums;
            }
        });
    }

    double relative_distance_from(const Sketch& reference) const {
        double distance = 0;
        double norm = 0;
        for (Index j = 0; j < columns; ++j) {
            for (std::size_t p = 0; p < products_[j].size(); ++p) {
                distance = std::hypot(distance, std::abs(products_[j][p] - reference.products_[j][p]));
                norm = std::hypot(norm, std::abs(reference.products_[j][p]));
            }
        }
        return distance / norm;
    }

private:
    using Products = std::array<Complex, std::tuple_size_v<ProbeRow>>;
    std::vector<ProbeRow> probes_;
    std::vector<Products> products_;
};

/// Whether poor figures may be the fault of the scaling or of X's type, and not of X.
bool is_inconclusive(const Figures& figures, double magnification, Scalar stored) {
    if (!figures.finite() || (figures.passes() && figures.error < quiet_error)) {
        return false;
    }
    const bool rounding_may_explain = figures.residual < 1e3 * unit_roundoff(stored) * figures.condition;
    return figures.residual >= largest_error
               ? rounding_may_explain
               : magnification > 16 || !figures.passes() || (is_single(stored) && rounding_may_explain);
}

/// Fills `sketch` with X if the figures are inconclusive.
Figures measure(Job& job, const Operand& operand, const Matrix& x, Scalar type,
                std::optional<Sketch>& sketch) {
    const Matrix& a = *operand.matrix;
    const Workload workload{.shape = {{{a.rows, a.rows}, {a.rows, a.rows}}, type},
                            .holding = Workload::Holding::streamed,
                            .reader_bytes = std::max(a.buffer_bytes, x.buffer_bytes)};
    const Plan plan = job.place(workload, {}).plan;
    const Tiling tiling(workload.shape, plan.width);
    const TileMemory memory(plan, tiling, {{}, {}}, nullptr);
    Originals originals(job, {operand, {&x}});
    originals.attach(plan, tiling, memory);
    if (memory.spare_columns(0).columns <
        std::max({a.chunk_columns, x.chunk_columns, job.options.triangle ? a.chunk_rows : 0})) {
        originals.restage(memory.spare_columns(0).columns,
                          job.options.scratch.empty() ? "." : job.options.scratch);
    }
    job.book(&Seconds::start);

    Scan scan(a, Scan::Kind::general);
    originals.visit(0, "scan",
                    [&](Block columns, Index first) { return scan.add(columns, first, job.threads); });
    scan.finish(job.ranks);
    job.book(&Seconds::scan);
    const Fingerprint fingerprint = scan.fingerprint(job.ranks);
    InverseCheck check(fingerprint, a.rows);
    originals.visit(1, "check", [&](Block columns, Index first) {
        check.add({columns, [&](Index j) { return first + j; }}, job.threads);
        return true;
    });
    Figures figures = check.finish(job.ranks).figures;
    if (const double other = figures.residual < 1e-12 ? INFINITY : other_residual(job, originals, scan);
        other < figures.residual) {
        figures.residual = other;
        figures.error = std::min(figures.error, other * spread_of(scan.row_scales));
    }
    if (is_inconclusive(figures, spread_of(scan.row_scales) * spread_of(scan.column_scales), x.type)) {
        sketch.emplace(a.rows, type, a.layout);
        originals.visit(1, "check", [&](Block columns, Index first) {
            sketch->write(0, first, columns, job.threads);
            return true;
        });
    }
    job.book(&Seconds::compute);
    return figures;
}

/// What the shift that X was computed with says of a failure.
std::string shift_advice(const Options& options, const Matrix& x) {
    const std::string recorded = x.recorded_shift();
    if (recorded.empty() || recorded == describe_shift(options.shift)) {
        return "";
    }
    return fmt::format(". It was computed with {}{}, and this check has {}",
                       recorded == describe_shift({}) ? "no shift" : "--shift ",
                       recorded == describe_shift({}) ? "" : recorded,
                       options.shift.empty() ? "none" : describe_shift(options.shift));
}

} // namespace

Report verify(const Options& options, Matrix& stored, const Matrix& x) {
    require_no_part(options);
    Options on_cpu = options;
    on_cpu.gpus = 0;
    on_cpu.tile_width.reset();
    Job job(on_cpu);
    const Operand operand = Operand::of(stored, stored.layout, job);
    const Matrix& a = *operand.matrix;
    if (a.rows != x.rows) {
        fail<InputError>("{} has {} rows, but {} has {}", a.label, a.rows, x.label, x.rows);
    }
    const Scalar type =
        scalar_with(is_complex(job.arithmetic(is_complex(a.type) || is_complex(x.type))), false);
    job.describe(Operation::verify, a.rows, a.layout, x.type, x.type);
    std::optional<Sketch> sketch;
    Figures figures = measure(job, operand, x, type, sketch);
    if (!figures.finite()) {
        fail<SingularError>(
            "{} is not the inverse of {}: it holds NaN, Inf or missing values, or is far too large", x.label,
            a.label);
    }
    const double own_residual = figures.residual;
    if (sketch) {
        job.end_turn();
        job.notify("the residual cannot tell, so the matrix is inverted to compare");
        Options exact = options;
        exact.precision = Precision::double_precision;
        exact.force = false;
        Sketch reference(a.rows, type, a.layout);
        const Report inverse = invert_aside(job, exact, stored, reference);
        figures = {.residual = inverse.residual,
                   .error = sketch->relative_distance_from(reference) + inverse.error,
                   .condition = inverse.condition};
    }
    if (!(figures.residual < largest_error && figures.error < largest_error)) {
        fail<SingularError>("{} is not the inverse of {}: it failed the check, with a residual of {:.1e} and "
                            "an error of up to {:.1e}{}",
                            x.label, a.label, own_residual, figures.error, shift_advice(options, x));
    }
    judge({a, type}, figures, {}, false, job.report);
    job.report.residual = own_residual;
    if (figures.error >= quiet_error) {
        job.report.warnings.front() += shift_advice(options, x);
    }
    return job.finish(0);
}

} // namespace tileinv
