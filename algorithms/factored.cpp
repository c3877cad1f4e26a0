#include "algorithms/factored.hpp"

#include "algorithms/operations.hpp"
#include "algorithms/sensitivity.hpp"
#include "checks/rescaling.hpp"
#include "runtime/on_card.hpp"
#include "tiles/adapters.hpp"
#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

Solution& watching_picked_rows(Solution& question, const Destination& destination) {
    if (!destination.picked_rows.empty()) {
        question.excerpt.emplace(destination.picked_rows);
        question.variant += fmt::format(" rows {}", checksum(std::as_bytes(destination.picked_rows), 0));
    }
    return question;
}

Solution& asking(Solution& question, const Asked& asked) {
    question.ones = asked.ones;
    question.keeps_factors = asked.keeps_factors;
    question.variant = asked.variant;
    return question;
}

} // namespace

Operand read_only_operand(Job& job, Matrix& a, Layout layout, Scalar type) {
    const Options& options = job.options;
    const Block array = options.overwrite_a ? array_to_work_in(job, a, type) : Block{};
    if (array.empty() || options.subset || options.checkpoint || Backup::would_copy(array, options)) {
        return Operand::of(a, layout, job);
    }
    if (layout != a.layout) {
        transpose_in_place(array, job.threads);
    }
    const auto turned = std::make_shared<MemoryMatrix>(array, layout);
    turned->label = a.label;
    Operand operand = Operand::of(*turned, layout, job);
    operand.adapters.push_back(turned);
    operand.array = array;
    return operand;
}

Factored::Factored(Job& job, const Operand& a, Scalar type, const Asked& asked,
                   const Destination& destination)
    : factors(a.matrix->rows), question(job, factors, type, asked.b), backup(job, a),
      run(plan_answer(job, a, factors, watching_picked_rows(asking(question, asked), destination),
                      destination)),
      figures(answer(job, run, a, backup, factors, question)) {}

std::unique_ptr<Factored> Factored::of(Job& job, Matrix& a, Layout layout, Scalar type, const Asked& asked,
                                       const Destination& destination) {
    const Operand operand = read_only_operand(job, a, layout, type);
    auto factored = std::make_unique<Factored>(job, operand, type, asked, destination);
    if (!job.report.passed || !operand.array.empty() ||
        !may_be_judged_otherwise(factored->figures, *operand.matrix)) {
        return factored;
    }
    // The inversion needs the memory.
    factored->run.discard_work();
    factored.reset();
    job.end_turn();
    const Index n = operand.matrix->rows;
    DiscardedMatrix sink(
        {.rows = n, .columns = n, .type = job.arithmetic(is_complex(a.type)), .layout = a.layout});
    const Report inverse = invert_aside(job, job.options, a, sink);

    job.report.warnings.clear();
    factored = std::make_unique<Factored>(job, operand, type, asked, destination);
    adopt_verdict(inverse, job.report);
    return factored;
}

double publish(std::unique_ptr<Factored> factored) {
    factored->run.publish();
    const double flops = factored->run.flops();
    factored.reset(); // now, before the job gives up its turn
    return flops;
}

double solve_with(Job& job, const KeptFactors& kept, Solution& question, const Destination& destination) {
    KeptAnswer answer(job, kept, watching_picked_rows(question, destination), destination);
    Measurement measured = answer.measure();
    Figures& figures = measured.figures;
    if (kept.factors.are_of_every_entry && figures.finite() && figures.error >= quiet_error &&
        is_magnified(figures, job.report.n, answer.run().type())) {
        job.ranks.together([&] {
            // The factors' own residual still counts, and with it any fault in them.
            const double error =
                error_from_sensitivity(job, kept, question.op(), measured.rows.result) + figures.residual;
            figures.error = std::min(figures.error, error);
        });
    }
    answer.judge(figures);
    if (question.excerpt && !question.excerpt->diagonal().empty()) {
        answer.run().deliver(question.excerpt->diagonal());
    }
    answer.run().publish();
    return answer.run().flops();
}

} // namespace tileinv
