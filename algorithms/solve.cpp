#include "algorithms/factored.hpp"
#include "algorithms/operations.hpp"
#include "tiles/adapters.hpp"

namespace tileinv {

Report solve(Job& job, Matrix& a, Matrix& b, const Destination& x) {
    require_no_part(job.options);
    const Scalar type = job.arithmetic(is_complex(a.type) || is_complex(b.type));
    job.describe(Operation::solve, order_of(job.options, a.rows), a.layout, x.matrix->type, type);
    const InLayout right(b, Layout::column_major);
    const InLayout result(*x.matrix, Layout::column_major);

    auto solved = Factored::of(job, a, Layout::column_major, type, {*right}, x.through(*result));
    return job.finish(publish(std::move(solved)));
}

Report solve(Job& job, const KeptFactors& a, Matrix& b, const Destination& x) {
    require_no_part(job.options);
    const Scalar type = a.arithmetic(is_complex(b.type));
    job.describe(Operation::solve, a.matrix.rows, a.matrix.layout, x.matrix->type, type);
    const InLayout right(b, Layout::column_major);
    const InLayout result(*x.matrix, Layout::column_major);

    Solution question(job, a.factors, type, *right, Op::none, &a.inverse);
    return job.finish(solve_with(job, a, question, x.through(*result)));
}

} // namespace tileinv
