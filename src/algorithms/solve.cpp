#include "algorithms/factoring.hpp"
#include "algorithms/operations.hpp"
#include "tiles/adapters.hpp"

namespace tileinv {

namespace {

ProbeRow row_of(Block probes, Index row) {
    ProbeRow values{};
    copy(probes.rows_in({row, row + 1}),
         Block::packed(values.data(), 1, probes.columns, scalar_with(is_complex(probes.type), false)));
    return values;
}

/// Beside B, the sweeps solve for the probes themselves. That gives the residual and the condition number
/// that an inverse would have, so a singular matrix is refused even if B happens to lie in its range.
class SolveCheck {
public:
    SolveCheck(Job& job, Factors& factors, Index n, Scalar type)
        : job_(job), factors_(factors), n_(n), right_(n, 8 / parts_of(type), type),
          solved_(n, 8 / parts_of(type), type), probes_(right_.block()) {
        fill_zero(right_.block());
    }

    const Matrix& probes() const { return probes_; }

    /// R⁻¹ V, so that the scaled system's right-hand side is V.
    void make_probes() {
        const Block right = right_.block();
        for (Index i = 0; i < n_; ++i) {
            ProbeRow values = probe_row(i) * (1 / factors_.scan->row_scales[i]);
            copy(Block::packed(values.data(), 1, right.columns, scalar_with(is_complex(right.type), false)),
                 right.rows_in({i, i + 1}));
        }
    }

    ResultCheck of_tiles() {
        return {.start = [this] { solution_.emplace(n_); },
                .add =
                    [this](const Tile& tile, const ResultColumns& columns) {
                        if (tile.operand == probes_operand) {
                            copy(columns.block, solved_.block().columns_in(tile.columns));
                            return;
                        }
                        solution_->add(
                            columns.block, job_.report.type,
                            [&](Index j) {
                                return RowSums::Column{factors_.right_scan->column_scales[columns.place(j)],
                                                       probe_row(columns.place(j))};
                            },
                            job_.threads);
                    }};
    }

    /// Multiplies A by both solutions.
    void measure(Originals& originals) {
        const Scan& scan = *factors_.scan;
        RowSums of_b(n_);
        RowSums of_probes(n_);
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

        // B's rows are brought to A's scales, and then as a whole to about 1.
        const auto right = [&](Index i) { return scan.row_scales[i] / factors_.right_scan->row_scales[i]; };
        double largest = 0;
        for (Index i = 0; i < n_; ++i) {
            largest = std::max(largest, sum_of_squares(factors_.right_scan->products(i)) > 0 ? right(i) : 0);
        }
        const double unit = scale_for(largest);
        double error = 0;
        double size = 0;
        double probes_error = 0;
        double inverse_norm = 0;
        for (Index i = 0; i < n_; ++i) {
            const ProbeRow wanted = factors_.right_scan->products(i) * (right(i) * unit);
            error += squared_distance(of_b.products(i) * (scan.row_scales[i] * unit), wanted);
            size += sum_of_squares(wanted);
            probes_error += squared_distance(of_probes.products(i) * scan.row_scales[i], probe_row(i));
            inverse_norm = std::max(inverse_norm,
                                    sum_of_squares(row_of(solved_.block(), i) * (1 / scan.column_scales[i])));
        }
        job_.report.residual = std::sqrt((size > 0 ? error / size : error) + probes_error / 8);
        job_.report.condition = std::sqrt(inverse_norm / 8) * scan.norm();
    }

private:
    Job& job_;
    Factors& factors_;
    Index n_;
    Buffer right_;
    Buffer solved_;
    MemoryMatrix probes_;
    std::optional<RowSums> solution_;
};

void solve_in_run(Job& job, const Matrix& a, const Matrix& b, const Destination& x, Scalar type) {
    Factors factors(a.rows);
    SolveCheck check(job, factors, a.rows, type);
    const auto workload = [&](Structure structure) {
        return solution(a.rows, b.columns, type, structure, factors);
    };
    Run run(job, workload(job.options.structure), {Operand::of(a, job), {&b}, {&check.probes()}}, x, factors);
    Originals& originals = run.originals();
    const auto scan_right = [&] {
        Scan& scan = factors.right_scan.emplace(b, Scan::Kind::general);
        originals.visit(1, "scan",
                        [&](Block columns, Index first) { return scan.add(columns, first, job.threads); });
        scan.finish(job.ranks);
    };
    guarding_checkpoint(run, scan_right);
    factor_and_publish(job, run, a, factors,
                       {.workload = workload,
                        .prepare =
                            [&](Structure /*structure*/) {
                                check.make_probes();
                                originals.visit(probes_operand, "scan", [](Block, Index) { return true; });
                                return check.of_tiles();
                            },
                        .restore =
                            [&] {
                                originals.forget();
                                scan_right();
                            },
                        .measure = [&] { check.measure(originals); }});
}

} // namespace

Report solve(Job& job, Matrix& a, Matrix& b, const Destination& x) {
    const Scalar type = job.arithmetic(is_complex(a.type) || is_complex(b.type));
    job.describe(a, *x.matrix, type);
    const InLayout matrix(a, Layout::column_major);
    const InLayout right(b, Layout::column_major);
    const InLayout result(*x.matrix, Layout::column_major);
    solve_in_run(job, *matrix, *right, {&*result, x.file, x.after_verdict}, type);
    Factors none(0);
    return job.finish(solution(a.rows, (*right).columns, type, job.report.structure, none).flops);
}

} // namespace tileinv
