#include "algorithms/factoring.hpp"

#include "tiles/text.hpp"

namespace tileinv {

namespace {

class Attempts {
public:
    Attempts(Job& job, Run& run, const Matrix& a, Factors& factors, const Factoring& steps)
        : job_(job), run_(run), factors_(factors),
          steps_(steps), subject_{a, job.arithmetic(is_complex(a.type))} {}

    const Subject& subject() const { return subject_; }

    void insist_on_cholesky() {
        scan(Scan::Kind::definite);
        const Matrix& a = subject_.matrix;
        const double asymmetry = factors_.scan->relative_asymmetry();
        const bool coarse = is_single(a.type) || is_single(subject_.arithmetic);
        if (asymmetry > (coarse ? 1e-5 : 1e-10)) {
            fail<InputError>(
                "{} is not symmetric (Hermitian): it differs from its transpose by about {:.0e} of its "
                "size. Use --structure auto, or --triangle if only one triangle is filled",
                a.label, asymmetry);
        }
        subject_.like_covariance = true;
        try {
            compute(Structure::positive_definite);
        } catch (const PivotFailure& failure) {
            fail<SingularError>(
                "{} is not positive definite: pivot {} (counting from 0) is not positive. If it is "
                "indefinite, use --structure auto. {}",
                a.label, failure.column, singular_covariance_advice);
        }
    }

    bool try_cholesky() {
        subject_.like_covariance = scan(Scan::Kind::maybe_definite) && factors_.scan->is_exactly_symmetric();
        if (!subject_.like_covariance || run_.was_found_general()) {
            return false;
        }
        try {
            compute(Structure::positive_definite);
            return true;
        } catch (const PivotFailure&) {
            job_.book(&Seconds::compute);
            steps_.restore();
            return false;
        }
    }

    void use_lu() {
        scan(Scan::Kind::general);
        if (const std::string line = factors_.scan->zero_line(); !line.empty()) {
            refuse_singular(subject_, line + " is all zero");
        }
        try {
            compute(Structure::general);
        } catch (const PivotFailure& failure) {
            refuse_singular(subject_, fmt::format("pivot {} (counting from 0) is zero", failure.column));
        }
    }

private:
    bool scan(Scan::Kind kind) {
        Scan& scan = factors_.scan.emplace(subject_.matrix, kind);
        if (!run_.originals().visit(0, "scan", [&](Block columns, Index first) {
                return scan.add(columns, first, job_.threads);
            })) {
            return false;
        }
        scan.finish(job_.ranks);
        factors_.tolerance = scan.tolerance();
        factors_.right_tolerance = {.entrywise = factors_.tolerance.entrywise};
        return true;
    }

    void compute(Structure structure) {
        job_.report.structure = structure;
        std::ranges::fill(factors_.pivots.values, 0);
        steps_.compute(structure);
    }

    Job& job_;
    Run& run_;
    Factors& factors_;
    const Factoring& steps_;
    Subject subject_;
};

} // namespace

void guarding_checkpoint(Run& run, const std::function<void()>& work) {
    try {
        work();
    } catch (const Cancelled&) {
        throw Cancelled(run.saves_work());
    } catch (const SingularError&) {
        run.discard_work();
        throw;
    }
}

void factor_and_publish(Job& job, Run& run, const Matrix& a, Factors& factors, const Factoring& steps) {
    guarding_checkpoint(run, [&] {
        Attempts attempts(job, run, a, factors, steps);
        const Structure asked = job.options.structure;
        if (asked == Structure::positive_definite) {
            attempts.insist_on_cholesky();
        } else if (asked == Structure::general || !attempts.try_cholesky()) {
            attempts.use_lu();
        }
        steps.measure();
        job.ranks.together(
            [&] { judge(attempts.subject(), factors.pivots.values, job.options.force, job.report); });
        add_determinant(factors.pivots, *factors.scan, job.report);
        run.publish();
    });
}

} // namespace tileinv
