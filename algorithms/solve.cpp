#include "algorithms/factoring.hpp"
#include "algorithms/operations.hpp"
#include "tiles/adapters.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

ProbeRow row_of(Block probes, Index row) {
    ProbeRow values{};
    copy(probes.rows_in({row, row + 1}),
         Block::packed(values.data(), 1, probes.columns, scalar_with(is_complex(probes.type), false)));
    return values;
}

/// The 2-norm of the row that was multiplied by the probes.
double norm_of(const ProbeRow& row) { return std::sqrt(sum_of_squares(row) / 8); }

/// Beside B, the sweeps solve for the probes themselves. That gives the residual and the sizes that an
/// inverse would have, so a singular matrix is refused even if B happens to lie in its range.
class Solution final : public Factoring {
public:
    Solution(Job& job, const Matrix& b, Scalar type)
        : job_(job), b_(b), type_(type), n_(b.rows), right_(n_, 8 / parts_of(type), type),
          solved_(n_, 8 / parts_of(type), type), probes_(right_.block()), narrowing_(type, type) {
        fill_zero(right_.block());
    }

    const Matrix& probes() const { return probes_; }

    Workload workload(Factors& factors, Structure structure) const override {
        return solution(n_, b_.columns, type_, structure, factors);
    }

    ResultCheck prepare(Run& run, const Factors& factors, Structure /*structure*/) override {
        // R⁻¹ V, so that the scaled system's right-hand side is V.
        const Block right = right_.block();
        for (Index i = 0; i < n_; ++i) {
            ProbeRow values = probe_row(i) * (1 / factors.scan->row_scales[i]);
            copy(Block::packed(values.data(), 1, right.columns, scalar_with(is_complex(type_), false)),
                 right.rows_in({i, i + 1}));
        }
        run.originals().visit(probes_operand, "scan", [](Block, Index) { return true; });
        return {.start =
                    [this] {
                        solution_.emplace(n_), narrowing_ = {type_, job_.report.type};
                    },
                .add = [&](const Tile& tile,
                           const ResultColumns& columns) { add(*factors.right_scan, tile, columns); }};
    }

    Measurement measure(Run& run, const Factors& factors) override {
        RowSums of_b(n_);
        RowSums of_probes(n_);
        multiply_solutions(run.originals(), *factors.scan, of_b, of_probes);
        return figures_of(*factors.scan, *factors.right_scan, of_b, of_probes);
    }

    const Narrowing& narrowing() const override { return narrowing_; }

    void restore(Run& run, Factors& factors) override {
        Scan& scan = factors.right_scan.emplace(b_, Scan::Kind::general);
        run.originals().visit(
            1, "scan", [&](Block columns, Index first) { return scan.add(columns, first, job_.threads); });
        scan.finish(job_.ranks);
    }

private:
    void add(const Scan& right_scan, const Tile& tile, const ResultColumns& columns) {
        if (tile.operand == probes_operand) {
            copy(columns.block, solved_.block().columns_in(tile.columns));
            return;
        }
        // Each column is the answer to a question of its own, so each counts as if its largest entry were 1.
        std::vector<double> units(columns.block.columns);
        parallel_spans(job_.threads, columns.block.columns, columns.block.column_bytes(), [&](Span some) {
            for (Index j = some.begin; j < some.end; ++j) {
                units[j] = scale_for(largest_in(columns.block, j));
            }
        });
        solution_->add(
            columns.block, type_,
            [&](Index j) {
                const double scale = right_scan.column_scales[columns.place(j)];
                return RowSums::Column{scale, probe_row(columns.place(j)),
                                       std::min(units[j] / scale, std::numeric_limits<double>::max())};
            },
            job_.threads);
        narrowing_.add(columns.block, job_.threads);
    }

    void multiply_solutions(Originals& originals, const Scan& scan, RowSums& of_b, RowSums& of_probes) const {
        originals.forget();
        originals.visit(0, "check", [&](Block columns, Index first) {
            const auto weigh = [&](const std::function<ProbeRow(Index)>& row) {
                return [&, row](Index j) {
                    const double scale = scan.column_scales[first + j];
                    return RowSums::Column{scale, row(first + j) * (1 / scale)};
                };
            };
            RowSums::add_to_each({{of_b, weigh([&](Index i) { return solution_->products(i); })},
                                  {of_probes, weigh([&](Index i) { return row_of(solved_.block(), i); })}},
                                 columns, columns.type, job_.threads);
            return true;
        });
    }

    /// A residual r of the scaled system puts an error of C Â⁻¹ r in the solution. Each column's r is taken
    /// to be the same small share of its C⁻¹ x.
    Measurement figures_of(const Scan& scan, const Scan& right_scan, const RowSums& of_b,
                           const RowSums& of_probes) const {
        // B's rows are brought to A's scales, and then as a whole to about 1.
        const auto right = [&](Index i) { return scan.row_scales[i] / right_scan.row_scales[i]; };
        double largest = 0;
        for (Index i = 0; i < n_; ++i) {
            largest = std::max(largest, sum_of_squares(right_scan.products(i)) > 0 ? right(i) : 0);
        }
        const double unit = scale_for(largest);
        RowSizes rows{std::vector<double>(n_), std::vector<double>(n_)};
        double residual = 0; // these four are sums of squares
        double size = 0;
        double probes_residual = 0;
        double scaled_size = 0;
        double solution_norm = 0; // and these are norms, with the rows in the user's units
        double scaled_solution_norm = 0;
        double inverse_norm = 0;
        for (Index i = 0; i < n_; ++i) {
            const double scale = scan.column_scales[i];
            const ProbeRow wanted = right_scan.products(i) * (right(i) * unit);
            residual += squared_distance(of_b.products(i) * scan.row_scales[i] * unit, wanted) / 8;
            size += sum_of_squares(wanted) / 8;
            probes_residual += squared_distance(of_probes.products(i) * scan.row_scales[i], probe_row(i)) / 8;
            scaled_size += sum_of_squares(solution_->products(i) * (1 / scale) * unit) / 8;
            rows.result[i] = solution_->largest_magnitude(i);
            scaled_solution_norm = std::hypot(scaled_solution_norm, rows.result[i] / scale);
            rows.scaled_inverse[i] = norm_of(row_of(solved_.block(), i) * (1 / scale));
            solution_norm = std::hypot(solution_norm, rows.result[i]);
            inverse_norm = std::hypot(inverse_norm, scale * rows.scaled_inverse[i]);
        }
        if (size > 0 && solution_norm == 0) {
            fail<SingularError>("the solution is too small for {}: scale the system", name(type_));
        }
        const double backward_error =
            std::max(std::sqrt(residual / scaled_size), unit_roundoff(Scalar::float64));
        const double largest_row = std::ranges::max(rows.scaled_inverse);
        return {
            {.residual = std::sqrt((size > 0 ? residual / size : residual) + probes_residual),
             .error = size > 0 ? backward_error * inverse_norm * (scaled_solution_norm / solution_norm) : 0,
             .condition = largest_row * scan.norm(),
             .inverse_norm = largest_row,
             .mismatch = spread_of(rows.scaled_inverse)},
            std::move(rows)};
    }

    Job& job_;
    const Matrix& b_;
    Scalar type_;
    Index n_;
    Buffer right_;
    Buffer solved_;
    MemoryMatrix probes_;
    std::optional<RowSums> solution_;
    Narrowing narrowing_;
};

/// A solve's norm of the inverse may be low by √n, so near a limit only the inverse itself can tell.
bool may_be_judged_otherwise(const Figures& figures, const Matrix& a) {
    const double margin = 4 * std::sqrt(static_cast<double>(a.rows));
    return 5 * figures.residual >= largest_error || margin * figures.condition >= largest_condition ||
           is_singular_as_stored(margin * figures.inverse_norm, a.type);
}

/// Returns false, with nothing published, if `a` needs an inversion's verdict and has not had it.
bool solve_in_run(Job& job, const Matrix& a, const Matrix& b, const Destination& x, Scalar type,
                  bool has_verdict) {
    Factors factors(a.rows);
    Solution steps(job, b, type);
    Run run(job, steps.workload(factors, job.options.structure),
            {Operand::of(a, job), {&b}, {&steps.probes()}}, x, factors);
    guarding_checkpoint(run, [&] { steps.restore(run, factors); });
    const Figures figures = factor_and_judge(job, run, a, factors, steps);
    if (!has_verdict && job.report.passed && may_be_judged_otherwise(figures, a)) {
        run.discard_work();
        return false;
    }
    run.publish();
    return true;
}

/// Takes an inverse of which only the verdict is wanted.
struct Discarded : Matrix {
    using Matrix::Matrix;
    void write(Index /*row*/, Index /*column*/, Block /*from*/, int /*threads*/) override {}
};

void solve_after_inverting(Job& job, const Matrix& stored, const std::function<void()>& solve) {
    job.end_turn();
    Discarded sink(
        {.rows = stored.rows, .columns = stored.rows, .type = job.arithmetic(is_complex(stored.type))});
    const Report inverse = invert_aside(job.options, stored, sink);
    Report& report = job.report;
    report.warnings.clear();
    solve();
    report.condition = inverse.condition;
    report.passed = report.passed && inverse.passed;
    // Its warning of digits is about the inverse.
    for (const std::string& warning : inverse.warnings) {
        if (warning != digits_warning(inverse.error) && std::ranges::count(report.warnings, warning) == 0) {
            report.warnings.push_back(warning);
        }
    }
}

} // namespace

Report solve(Job& job, Matrix& a, Matrix& b, const Destination& x) {
    const Scalar type = job.arithmetic(is_complex(a.type) || is_complex(b.type));
    job.describe(a, *x.matrix, type);
    const InLayout matrix(a, Layout::column_major);
    const InLayout right(b, Layout::column_major);
    const InLayout result(*x.matrix, Layout::column_major);
    const auto attempt = [&](bool has_verdict) {
        return solve_in_run(job, *matrix, *right, {&*result, x.file, x.after_verdict}, type, has_verdict);
    };
    if (!attempt(false)) {
        solve_after_inverting(job, a, [&] { attempt(true); });
    }
    Factors none(0);
    return job.finish(solution(a.rows, (*right).columns, type, job.report.structure, none).flops);
}

} // namespace tileinv
