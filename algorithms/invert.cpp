#include "algorithms/backup.hpp"
#include "algorithms/factoring.hpp"
#include "algorithms/operations.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

class Inversion final : public Factoring {
public:
    Inversion(Job& job, Scalar type, Backup& backup)
        : job_(job), type_(type), backup_(backup), narrowing_(type, type) {}

    bool has_started() const { return check_.has_value(); }

    Workload workload(Factors& factors, Structure structure) const override {
        return inversion(job_.report.n, type_, structure, factors, job_.threads);
    }

    ResultCheck prepare(Run& /*run*/, const Factors& factors, Structure structure) override {
        return {.start =
                    [&] {
                        check_.emplace(*factors.scan), narrowing_ = {type_, job_.report.type};
                    },
                .add =
                    [this](const Tile& /*tile*/, const ResultColumns& columns) {
                        check_->add(columns, job_.threads);
                        narrowing_.add(columns.block, job_.threads);
                    },
                .permuted = structure == Structure::general};
    }

    Measurement measure(Run& /*run*/, const Factors& /*factors*/) override {
        Measurement measured = check_->finish(job_.ranks);
        narrowing_.combine(job_.ranks);
        narrowing_.add(measured.rows.result);
        return measured;
    }

    const Narrowing& narrowing() const override { return narrowing_; }
    void keep(Index end, int threads) override { backup_.keep(end, threads); }
    bool can_restore() const override { return backup_.is_whole(); }
    void restore(Run& /*run*/, Factors& /*factors*/) override { backup_.restore_symmetric(job_.threads); }

private:
    Job& job_;
    Scalar type_;
    Backup& backup_;
    std::optional<InverseCheck> check_;
    Narrowing narrowing_;
};

template <class Failure>
[[noreturn]] void add_that_the_array_is_lost(const Failure& failure) {
    fail<Failure>(
        "{}\nThe array was overwritten: one that is over {}, or over the host budget, is not copied. The "
        "out-of-place call keeps it, and can also try other scalings.",
        failure.what(), format_bytes(Backup::most_bytes));
}

void invert_in_run(Job& job, const Matrix& a, const Destination& destination, Scalar type,
                   const Matrix* original) {
    const auto* memory = dynamic_cast<const MemoryMatrix*>(&a);
    const bool in_place =
        memory != nullptr && memory == destination.matrix && a.type == type && !job.options.checkpoint;
    const Block array = in_place ? memory->block() : Block{};
    const Operand operand = Operand::of(a, job);
    // Half the budget stays for the job.
    Backup backup(array, in_place ? original : nullptr,
                  static_cast<Index>(job.options.host_memory.value_or(2 * Backup::most_bytes) / 2));
    if (in_place && operand.filled && !backup.is_whole()) {
        require_finite_triangle(operand, array, job.threads);
    }
    // Completing the operand writes to the array before the scan.
    backup.keep(operand.filled || !operand.shift.empty() ? a.columns : 0, job.threads);

    Factors factors(a.rows);
    Inversion steps(job, type, backup);
    const auto undo = [&] {
        backup.restore(job.threads);
        return backup.is_whole() || !steps.has_started();
    };
    try {
        Run run(job, steps.workload(factors, job.options.structure), {operand}, destination, factors,
                in_place ? std::vector{array} : std::vector<Block>{});
        factor_and_judge(job, run, a, factors, steps);
        run.publish();
    } catch (const SingularError& failure) {
        undo() ? throw : add_that_the_array_is_lost(failure);
    } catch (const ResourceError& failure) {
        undo() ? throw : add_that_the_array_is_lost(failure);
    } catch (...) {
        undo();
        throw;
    }
    job.report.peak_host_bytes += backup.bytes();
}

} // namespace

Report invert(Job& job, const Matrix& a, const Destination& destination, const Matrix* original) {
    const Scalar type = job.arithmetic(is_complex(a.type));
    job.describe(a, *destination.matrix, type);
    invert_in_run(job, a, destination, type, original);
    return job.finish(product_flops(a.rows, a.rows, a.rows) * flop_weight(type) /
                      (job.report.structure == Structure::general ? 1 : 2));
}

Report invert_aside(Options options, const Matrix& a, Matrix& sink) {
    options.checkpoint = false;
    options.trace.clear();
    options.notice = {};
    Job job(options);
    return invert(job, a, {&sink});
}

} // namespace tileinv
