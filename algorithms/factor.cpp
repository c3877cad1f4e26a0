// The jobs whose answer lies in the factors themselves.
#include "algorithms/factored.hpp"
#include "algorithms/operations.hpp"
#include "runtime/on_card.hpp"
#include "tiles/adapters.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Starts the report, and returns the arithmetic.
Scalar begin(Job& job, Operation operation, const Matrix& a, std::optional<Scalar> result = {}) {
    require_no_part(job.options);
    const Scalar type = job.arithmetic(is_complex(a.type));
    job.describe(operation, order_of(job.options, a.rows), a.layout, result.value_or(type), type);
    return type;
}

/// Each panel lacks the pivots of those after it.
void add_later_pivots(Block columns, Index first, Index tile_width, const Factors& factors, int threads) {
    if (factors.method->is_cholesky()) {
        return;
    }
    with_blas(columns, threads, [&](Blas& blas, Span some) {
        for (Index begin = some.begin; begin < some.end;) {
            const Index later = std::min(round_up(first + begin + 1, tile_width), columns.rows);
            const Span panel{begin, std::min(later - first, some.end)};
            factors.method->add_later_pivots(blas, columns({later, columns.rows}, panel),
                                             {later, columns.rows}, factors.pivots);
            begin = panel.end;
        }
    });
}

/// Random right-hand sides in the user's units. Solving for them chooses scales that suit those that will
/// come.
struct TypicalRightSides {
    Buffer values;
    MemoryMatrix matrix;

    TypicalRightSides(Index n, Scalar type) : values(n, probe_columns(type), type), matrix(values.block()) {
        copy(probe_rows(n), values.block());
    }
    Asked asked() const { return {.b = matrix, .keeps_factors = true, .variant = " factor"}; }
};

KeptFactors kept_from(const Job& job, const Matrix& a, const Factored& factored) {
    KeptFactors kept(0);
    kept.factors = factored.factors;
    kept.inverse = factored.question.inverse_sizes();
    kept.inverse.largest =
        job.report.condition / kept.factors.fingerprint.norm; // an inversion may have known better
    kept.matrix = {
        .rows = job.report.n, .columns = job.report.n, .type = a.type, .layout = a.layout, .label = a.label};
    kept.result_layout = hdf5_layout_for(dynamic_cast<const InputFile*>(&a), job.options);
    kept.adjustments = describe_adjustments(job.options);
    kept.report = job.report;
    return kept;
}

/// L = C⁻¹ L̂, with zeros above it.
void unscale_lower(Block columns, Index first, const Scaling& scaling, int threads) {
    std::vector<double> rows(columns.rows);
    std::ranges::transform(scaling.rows, rows.begin(), reciprocal_of);
    with_blas(columns, threads, [&](Blas& blas, Span some) {
        const Block own = columns.columns_in(some);
        const Index top = first + some.begin;
        blas.fill(Part::all, own.rows_in({0, top}), 0);
        blas.fill(Part::upper, own({top, own.rows}, {1, own.columns}), 0);
        blas.scale(Part::lower, own.rows_in({top, own.rows}), std::span(rows).subspan(top),
                   std::vector(some.size(), 1.0));
    });
}

/// No entry of L passes the root of its row's diagonal entry in A, which the scales follow.
void judge_narrowed_factor(Job& job, const Scaling& scaling, Scalar type) {
    Narrowing narrowing(type, job.report.type);
    for (const double scale : scaling.rows) {
        narrowing.add(std::array{reciprocal_of(scale)});
    }
    judge(narrowing, job.report);
}

/// For an answer that is read off kept factors.
void adopt_figures(Job& job, const KeptFactors& a) {
    require_no_part(job.options);
    a.begin_report(job);
    const Matrix matrix(a.matrix);
    judge({matrix, a.values->type},
          {a.inverse.residual, a.inverse.residual, a.report.condition, a.inverse.largest},
          a.factors.pivots.values, job.options.force, job.report);
}

} // namespace

KeptFactors factor(Job& job, Matrix& a) {
    const Scalar type = begin(job, Operation::factor, a);
    const Index n = job.report.n;
    const TypicalRightSides typical(n, type);
    DiscardedMatrix nowhere({.rows = n, .columns = n, .type = type});
    auto factored = Factored::of(job, a, Layout::column_major, type, typical.asked(), {&nowhere});

    KeptFactors kept = kept_from(job, a, *factored);
    const Shape::Panels panels = kept.factors.method->panels;
    kept.memory = factored->run.whole_panels();
    std::unique_ptr<Matrix> spilled =
        kept.memory ? nullptr : make_temporary_matrix(nowhere, factored->run.delivery().scratch_folder());
    std::vector<Index> checksums(n);
    factored->run.guard([&] {
        factored->run.for_each_panel([&](Block columns, Index first) {
            add_later_pivots(columns, first, job.report.tile_width, kept.factors, job.threads);
            if (spilled) {
                seal_columns(columns, first, panels, checksums, job.threads);
                spilled->write(0, first, columns, job.threads);
            }
        });
    });
    if (spilled) {
        spilled->sync();
        spilled->label = "the scratch copy of the factors";
        kept.values = std::make_unique<SealedFactors>(std::move(spilled), panels, std::move(checksums));
    } else {
        kept.values = std::make_unique<MemoryMatrix>(kept.memory->block());
    }
    kept.hash = kept.record({}).seal(type);
    const double flops = publish(std::move(factored));
    kept.move_to_gpu(job);
    kept.report = job.finish(flops);
    return kept;
}

Report factor(Job& job, InputFile& a, const std::string& file) {
    const Scalar type = begin(job, Operation::factor, a);
    const Index n = job.report.n;
    FactorsRecord record;
    std::unique_ptr<OutputFile> output;
    job.ranks.together([&] { output = open_factors_output(file, n, type, record, a.files(), job.options); });
    const TypicalRightSides typical(n, type);
    auto factored =
        Factored::of(job, a, Layout::column_major, type, typical.asked(), {output.get(), output.get()});

    std::vector<Index> checksums(n);
    factored->run.guard([&] {
        factored->run.deliver_panels([&](Block columns, Index first) {
            add_later_pivots(columns, first, job.report.tile_width, factored->factors, job.threads);
            seal_columns(columns, first, factored->factors.method->panels, checksums, job.threads);
        });
    });
    job.ranks.reduce(Ranks::Reduction::sum, checksums);
    record = kept_from(job, a, *factored).record(std::move(checksums));
    return job.finish(publish(std::move(factored)));
}

Report logdet(Job& job, Matrix& a) {
    const Scalar type = begin(job, Operation::logdet, a);
    DiscardedMatrix nothing({.rows = job.report.n, .columns = 0, .type = type});
    // A matrix and its transpose have the same determinant.
    return job.finish(
        publish(Factored::of(job, a, a.layout, type, {.b = nothing, .variant = " logdet"}, {&nothing})));
}

Report logdet(Job& job, const KeptFactors& a) {
    adopt_figures(job, a);
    job.describe(Operation::logdet, a.matrix.rows, a.matrix.layout, a.values->type, a.values->type);
    return job.finish(0);
}

Report cholesky(Job& job, Matrix& a, const Destination& l) {
    const Scalar type = begin(job, Operation::cholesky, a, l.matrix->type);
    const Matrix nothing({.rows = job.report.n, .columns = 0, .type = type});
    const InLayout result(*l.matrix, Layout::column_major);
    auto factored =
        Factored::of(job, a, Layout::column_major, type,
                     {.b = nothing, .keeps_factors = true, .variant = " cholesky"}, l.through(*result));

    const Scaling& scaling = factored->factors.scaling;
    factored->run.guard([&] {
        judge_narrowed_factor(job, scaling, type);
        factored->run.deliver_panels(
            [&](Block columns, Index first) { unscale_lower(columns, first, scaling, job.threads); });
    });
    return job.finish(publish(std::move(factored)));
}

Report cholesky(Job& job, const KeptFactors& a, const Destination& l) {
    if (!a.factors.method->is_cholesky()) {
        fail<InputError>(
            "{} was not factored by Cholesky, so it has no such factor to give: name the matrix itself",
            a.matrix.label);
    }
    adopt_figures(job, a);
    job.describe(Operation::cholesky, a.matrix.rows, a.matrix.layout, l.matrix->type, a.values->type);
    judge_narrowed_factor(job, a.factors.scaling, a.values->type);
    const InLayout result(*l.matrix, Layout::column_major);
    a.deliver(job, l.through(*result), [&](Block columns, Index first) {
        unscale_lower(columns, first, a.factors.scaling, job.threads);
    });
    return job.finish(0);
}

} // namespace tileinv
