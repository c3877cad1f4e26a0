#include "algorithms/operations.hpp"
#include "checks/product_check.hpp"
#include "tiles/adapters.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Returns the flops.
double multiply_stored(Job& job, Operand left, Operand right, const Destination& c, Scalar type) {
    const Matrix blank({.rows = left.matrix->rows, .columns = right.matrix->columns});
    std::vector<Operand> operands{std::move(left), {c.matrix}, std::move(right)};
    const bool in_place =
        !job.options.checkpoint && std::ranges::all_of(operands, [&](const Operand& operand) {
            return !operand.is_adjusted() && !operand.matrix->host_array_in(type).empty();
        });
    for (Operand& operand : operands) {
        operand.array = in_place ? operand.matrix->host_array_in(type) : Block{};
    }
    operands[1].matrix = &blank;
    const Matrix& a = *operands[0].matrix;
    const Matrix& b = *operands[2].matrix;

    const Workload workload = multiplication(a.rows, a.columns, b.columns, type, in_place);
    Pivots none;
    Run run(job, workload, operands, c, none);
    run.guard([&] {
        ProductCheck check(job, run.originals(), a, b, type);
        run.compute(workload, name(Structure::general), check);
        check.judge();
        run.publish();
    });
    return workload.flops;
}

} // namespace

Report multiply(Job& job, Matrix& a, Matrix& b, const Destination& c) {
    require_no_part(job.options);
    if (adjusts(job.options) && a.rows != a.columns) {
        fail<InputError>("--triangle, --subset, --scale and --shift need a square A, and {} is {}", a.label,
                         fmt::join(size_in(a), " x "));
    }
    const Scalar type = job.arithmetic(is_complex(a.type) || is_complex(b.type));
    job.describe(Operation::multiply, order_of(job.options, a.rows), a.layout, c.matrix->type, type);
    const Layout layout = c.matrix->layout;
    const Operand left = Operand::of(a, layout, job);
    const InLayout right(b, layout);
    // Row-major matrices are stored as their transposes, and Cᵀ = Bᵀ Aᵀ.
    return job.finish(layout == Layout::row_major ? multiply_stored(job, {&*right}, left, c, type)
                                                  : multiply_stored(job, left, {&*right}, c, type));
}

} // namespace tileinv
