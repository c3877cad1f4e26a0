#include "algorithms/kept_factors.hpp"

#include "io/convention.hpp"
#include "runtime/on_card.hpp"
#include "tiles/checksum.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// The one of the first `count` values that has this name.
template <class Enum>
Enum named(const std::string& text, int count, const std::string& label) {
    for (int value = 0; value < count; ++value) {
        if (text == name(static_cast<Enum>(value))) {
            return static_cast<Enum>(value);
        }
    }
    fail<InputError>("{} holds factors of a kind that this tileinv does not know: {}", label, text);
}

/// Whole columns that a pass takes at a time.
std::vector<Span> strips_of(const MatrixInfo& matrix, Index bytes) {
    return split({0, matrix.columns}, ceil_div(bytes, matrix.rows * size_of(matrix.type)));
}

std::vector<Operand> operands_for(const KeptFactors& kept, const Question& question, const Workload& workload,
                                  Job& job) {
    kept.begin_report(job);
    const Options& options = job.options;
    Operand panels{.matrix = kept.values.get(), .hash = kept.hash};
    // They are used where they lie if they are only read, and the other operands will fit beside them.
    const Shape& shape = workload.shape;
    const Index others = shape.bytes() - shape.operands[0].entries() * size_of(shape.type);
    if (shape.kind == Shape::Kind::substituting && !options.checkpoint &&
        ((others < parallel_grain && !options.host_memory) || 2 * others < host_budget(options))) {
        panels.array = array_to_work_in(job, *kept.values, shape.type);
    }
    std::vector<Operand> operands = question.operands();
    operands.insert(operands.begin(), std::move(panels));
    return operands;
}

} // namespace

std::string describe_adjustments(const Options& options) {
    std::string text = fmt::format("shift {}", describe_shift(options.shift));
    text += options.scale != 1 ? fmt::format(", scale {}", options.scale) : "";
    text += options.triangle ? fmt::format(", the {} triangle", name(*options.triangle)) : "";
    if (options.subset) {
        text += fmt::format(", a subset (checksum {:016x})",
                            checksum(std::as_bytes(std::span(options.subset->indices)), 0));
    }
    return text;
}

KeptFactors KeptFactors::open(const std::string& name) {
    auto [record, stored] = read_factors_file(name);
    const Index n = stored->rows;
    KeptFactors kept(0);
    kept.hash = record.seal(stored->type);
    kept.matrix = {.rows = n,
                   .columns = n,
                   .type = named<Scalar>(record.matrix_dtype, 4, name),
                   .layout = named<Layout>(record.matrix_axis_order, 2, name),
                   .label = "the matrix of " + stored->label};
    kept.result_layout = named<Layout>(record.result_axis_order, 2, name);
    kept.adjustments = record.adjustments;

    Factors& factors = kept.factors;
    const Method& transposed = Method::ldl(Op::transpose);
    factors.method = record.structure == transposed.name
                         ? &transposed
                         : &Method::of(named<Structure>(record.structure, 4, name));
    factors.are_of_every_entry = record.of_every_entry != 0;
    factors.pivots.rows = std::move(record.pivot_rows);
    factors.pivots.values = std::move(record.pivot_values);
    factors.scaling = {
        record.row_scales, record.column_scales, {record.entrywise != 0, record.leading_entry, n}};
    factors.fingerprint = {
        std::move(record.row_scales), std::move(record.column_scales), record.norm,
        std::move(record.products),   std::move(record.left_probes),   std::move(record.left_products)};
    kept.inverse = {std::move(record.inverse_row_norms), record.probes_residual, factors.scaling.columns};
    kept.inverse.largest = record.condition / record.norm;

    Report& report = kept.report;
    report.operation = Operation::factor;
    report.n = n;
    report.type = stored->type;
    report.layout = kept.matrix.layout;
    report.structure = factors.method->structure;
    report.residual = report.error = record.probes_residual;
    report.condition = record.condition;
    report.passed = record.passed != 0;
    add_determinant(factors.pivots, factors.scaling, report);

    kept.values = std::make_unique<SealedFactors>(std::move(stored), factors.method->panels,
                                                  std::move(record.column_checksums));
    return kept;
}

void KeptFactors::load(Job& job) {
    if (!move_to_gpu(job) &&
        values->rows * values->columns * size_of(values->type) <= host_budget(job.options)) {
        copy_values_to(nullptr, job);
    }
}

bool KeptFactors::move_to_gpu(Job& job) {
    const Index bytes = values->rows * values->columns * size_of(values->type);
    if (Card* card = values->card() == nullptr ? card_to_keep_on(job, bytes) : nullptr) {
        copy_values_to(card, job);
    }
    return values->card() != nullptr;
}

void KeptFactors::copy_values_to(Card* card, Job& job) {
    const TiledMatrix loaded(values->rows, values->columns, values->type, values->columns, 1, card);
    for (const Span strip : strips_of(*values, 512 * parallel_grain)) {
        job.progress("load", static_cast<double>(strip.begin) / static_cast<double>(values->columns));
        const auto read = [&](Block columns, Index first) {
            values->read(0, strip.begin + first, columns, job.threads);
        };
        values->array_in(values->type).empty()
            ? through_host(loaded.tile(strip), Access::write, job.threads, read)
            : read(loaded.tile(strip), 0);
    }
    const std::string label = values->label;
    values = std::make_unique<MemoryMatrix>(memory.emplace(loaded).block());
    values->label = label;
}

FactorsRecord KeptFactors::record(std::vector<Index> column_checksums) const {
    const Fingerprint& print = factors.fingerprint;
    return {.structure = factors.method->name,
            .matrix_dtype = name(matrix.type),
            .matrix_axis_order = name(matrix.layout),
            .result_axis_order = name(result_layout),
            .adjustments = adjustments,
            .norm = print.norm,
            .condition = report.condition,
            .probes_residual = inverse.residual,
            .passed = report.passed ? 1.0 : 0.0,
            .of_every_entry = factors.are_of_every_entry ? 1.0 : 0.0,
            .entrywise = factors.scaling.tolerance.entrywise ? 1.0 : 0.0,
            .leading_entry = factors.scaling.tolerance.leading_entry,
            .pivot_rows = factors.pivots.rows,
            .pivot_values = factors.pivots.values,
            .row_scales = print.row_scales,
            .column_scales = print.column_scales,
            .inverse_row_norms = inverse.rows,
            .products = print.products,
            .left_probes = print.left_probes,
            .left_products = print.left_products,
            .column_checksums = std::move(column_checksums)};
}

void KeptFactors::save(Job& job, const std::string& name) const {
    const Index n = values->rows;
    FactorsRecord written = record(std::vector<Index>(n));
    const std::unique_ptr<OutputFile> file =
        open_factors_output(name, n, values->type, written, {}, job.options);
    job.report = report;
    deliver(job, {file.get(), file.get()}, [&](Block columns, Index first) {
        seal_columns(columns, first, factors.method->panels, written.column_checksums, job.threads);
    });
}

void KeptFactors::deliver(Job& job, const Destination& destination, const Run::PanelVisitor& finish) const {
    Delivery delivery(job, destination);
    delivery.start_reserving();
    const std::vector<Span> strips =
        strips_of(*values, std::min(512 * parallel_grain, host_budget(job.options) / 2 + 1));
    const Buffer buffer(values->rows, strips[0].size(), values->type);
    for (const Span strip : strips) {
        job.progress("finish", static_cast<double>(strip.begin) / static_cast<double>(values->columns));
        const Block columns = buffer.block().columns_in({0, strip.size()});
        values->read(0, strip.begin, columns, job.threads);
        finish(columns, strip.begin);
        delivery.write(columns, Delivery::from(strip.begin));
    }
    delivery.publish();
}

void KeptFactors::begin_report(Job& job) const {
    const Options& options = job.options;
    if (adjusts(options) && describe_adjustments(options) != adjustments) {
        fail<InputError>(
            "{} was factored with {}, and this call has {}: leave those options out, or factor it again",
            matrix.label, adjustments, describe_adjustments(options));
    }
    if (!report.passed && !options.force) {
        fail<SingularError>("the factors of {} failed their check, and were kept only by force",
                            matrix.label);
    }
    job.report.passed = report.passed;
    job.report.structure = report.structure;
    job.report.log_abs_determinant = report.log_abs_determinant;
    job.report.determinant_sign = report.determinant_sign;
}

KeptAnswer::KeptAnswer(Job& job, const KeptFactors& kept, Question& question, const Destination& destination)
    : job_(job), kept_(kept), question_(question),
      workload_(question.workload({*kept.factors.method, nullptr, &kept.factors.pivots})),
      run_(job, workload_, operands_for(kept, question, workload_, job), destination, none_) {}

Measurement KeptAnswer::measure() {
    Measurement measured;
    run_.guard([&] {
        question_.screen(run_.originals());
        question_.prepare(run_.originals());
        run_.compute(workload_, kept_.factors.method->name, question_);
        measured = question_.measure();
    });
    return measured;
}

void KeptAnswer::judge(const Figures& figures) {
    run_.guard([&] {
        const Matrix matrix(kept_.matrix);
        tileinv::judge({matrix, run_.type()}, figures, kept_.factors.pivots.values, job_.options.force,
                       job_.report);

        question_.judge_delivery();
    });
}

} // namespace tileinv
