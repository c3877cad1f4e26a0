#include "algorithms/factoring.hpp"

#include "algorithms/preview.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Ends a job that started ahead of its scan.
struct ScanDisagrees : std::exception {
    explicit ScanDisagrees(bool unsuited) : unsuited(unsuited) {}
    bool unsuited; ///< to the method. Otherwise only the scaling was wrong.
};

class Attempts {
public:
    Attempts(Job& job, Run& run, const Matrix& a, Factors& factors, const Factoring& steps)
        : job_(job), run_(run), factors_(factors),
          steps_(steps), subject_{a, job.arithmetic(is_complex(a.type))} {}

    const Subject& subject() const { return subject_; }

    void insist_on_cholesky() {
        const Matrix& a = subject_.matrix;
        subject_.like_covariance = true;
        try {
            attempt(Scan::Kind::definite, [&](const Scan& scan) {
                const double asymmetry = scan.relative_asymmetry();
                const bool coarse = is_single(a.type) || is_single(subject_.arithmetic);
                if (asymmetry > (coarse ? 1e-5 : 1e-10)) {
                    fail<InputError>(
                        "{} is not symmetric (Hermitian): it differs from its transpose by about {:.0e} of "
                        "its "
                        "size. Use --structure auto, or --triangle if only one triangle is filled",
                        a.label, asymmetry);
                }
                return true;
            });
        } catch (const PivotFailure& failure) {
            fail<SingularError>(
                "{} is not positive definite: pivot {} (counting from 0) is not positive. If it is "
                "indefinite, use --structure auto. {}",
                a.label, failure.column, singular_covariance_advice);
        }
    }

    bool try_cholesky() {
        try {
            return attempt(Scan::Kind::maybe_definite, [&](const Scan& scan) {
                subject_.like_covariance = scan.is_exactly_symmetric();
                return subject_.like_covariance && !run_.was_found_general();
            });
        } catch (const PivotFailure&) {
            job_.book(&Seconds::compute);
            steps_.restore();
            return false;
        }
    }

    void use_lu() {
        try {
            attempt(Scan::Kind::general, [&](const Scan& scan) {
                if (const std::string line = scan.zero_line(); !line.empty()) {
                    refuse_singular(subject_, line + " is all zero");
                }
                return true;
            });
        } catch (const PivotFailure& failure) {
            refuse_singular(subject_, fmt::format("pivot {} (counting from 0) is zero", failure.column));
        }
    }

private:
    using Suits = std::function<bool(const Scan&)>;

    /// Scans the matrix, and runs the sweeps for that kind of scan if it suits them.
    bool attempt(Scan::Kind kind, const Suits& suits) {
        if (const std::optional<bool> suited = attempt_ahead_of_scan(kind, suits)) {
            return *suited;
        }
        Scan& scan = factors_.scan.emplace(subject_.matrix, kind);
        if (!run_.originals().visit(0, "scan", [&](Block columns, Index first) {
                return scan.add(columns, first, job_.threads);
            })) {
            return false;
        }
        scan.finish(job_.ranks);
        if (!suits(scan)) {
            return false;
        }
        compute(kind, scan.scaling());
        return true;
    }

    /// Returns nothing if the scan must come first after all. The matrix is then untouched.
    std::optional<bool> attempt_ahead_of_scan(Scan::Kind kind, const Suits& suits) {
        const Block a = run_.array_to_scan_late();
        const std::optional<Scaling> guess = a.empty() ? std::nullopt : preview(a, kind, job_.threads);
        if (!guess || !run_.can_scan_late(steps_.workload(structure_of(kind)))) {
            return std::nullopt;
        }
        Scan& scan = factors_.scan.emplace(subject_.matrix, kind);
        bool agreed = false;
        const auto add = [&](Block columns, Index first, int threads) {
            if (!scan.add(columns, first, threads)) {
                throw ScanDisagrees(true);
            }
            if (first + columns.columns == a.columns) {
                scan.finish(job_.ranks);
                if (const bool suited = suits(scan); !suited || !agrees_with(*guess, scan.scaling())) {
                    throw ScanDisagrees(!suited);
                }
                agreed = true;
            }
        };
        try {
            compute(kind, *guess, add);
            return true;
        } catch (const ScanDisagrees& disagreement) {
            return disagreement.unsuited ? std::optional(false) : std::nullopt;
        } catch (const PivotFailure&) {
            if (agreed) {
                throw;
            }
            return std::nullopt;
        }
    }

    static Structure structure_of(Scan::Kind kind) {
        return kind == Scan::Kind::general ? Structure::general : Structure::positive_definite;
    }

    void compute(Scan::Kind kind, Scaling scaling, const LateScan& late_scan = {}) {
        job_.report.structure = structure_of(kind);
        factors_.right_tolerance = {.entrywise = scaling.tolerance.entrywise};
        factors_.scaling = std::move(scaling);
        std::ranges::fill(factors_.pivots.values, 0);
        const Structure structure = job_.report.structure;
        run_.compute(steps_.workload(structure), structure, steps_.prepare(structure), late_scan);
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
        add_determinant(factors.pivots, factors.scaling, job.report);
        run.publish();
    });
}

} // namespace tileinv
