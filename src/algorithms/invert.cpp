#include "algorithms/factoring.hpp"
#include "algorithms/operations.hpp"

namespace tileinv {

namespace {

/// The diagonal of an array that is worked in place, which the shift and Cholesky's first sweep overwrite.
class SavedDiagonal {
public:
    explicit SavedDiagonal(Block array)
        : diagonal_{array.data, 1, array.columns, array.stride + 1, array.type},
          saved_(1, array.columns, array.type) {
        copy(diagonal_, saved_.block());
    }
    void restore() const { copy(saved_.block(), diagonal_); }

private:
    Block diagonal_;
    Buffer saved_;
};

void invert_in_run(Job& job, const Matrix& a, const Destination& destination, Scalar type) {
    const auto* memory = dynamic_cast<const MemoryMatrix*>(&a);
    const bool in_place =
        memory != nullptr && memory == destination.matrix && a.type == type && !job.options.checkpoint;
    const Block array = in_place ? memory->block() : Block{};
    const SavedDiagonal diagonal(array);

    Factors factors(a.rows);
    const auto workload = [&](Structure structure) {
        return inversion(a.rows, type, structure, factors, job.threads);
    };
    Run run(job, workload(job.options.structure), {Operand::of(a, job)}, destination, factors,
            in_place ? std::vector{array} : std::vector<Block>{});
    std::optional<InverseCheck> sums;
    ResultCheck check{
        .start = [&] { sums.emplace(*factors.scan); },
        .add = [&](const Tile& /*tile*/,
                   const ResultColumns& columns) { sums->add(columns, job.report.type, job.threads); }};
    try {
        factor_and_publish(job, run, a, factors,
                           {.workload = workload,
                            .prepare =
                                [&](Structure structure) {
                                    check.permuted = structure == Structure::general;
                                    return check;
                                },
                            .restore =
                                [&] {
                                    mirror(array, Triangle::upper, job.threads);
                                    diagonal.restore();
                                    run.originals().forget();
                                },
                            .measure = [&] { sums->finish(job.ranks, job.report); }});
    } catch (...) {
        diagonal.restore(); // a job that is refused before its sweeps leaves the matrix as it was
        throw;
    }
}

} // namespace

Report invert(Job& job, const Matrix& a, const Destination& destination) {
    const Scalar type = job.arithmetic(is_complex(a.type));
    job.describe(a, *destination.matrix, type);
    invert_in_run(job, a, destination, type);
    return job.finish(product_flops(a.rows, a.rows, a.rows) * flop_weight(type) /
                      (job.report.structure == Structure::general ? 1 : 2));
}

} // namespace tileinv
