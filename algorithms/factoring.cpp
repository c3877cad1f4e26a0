#include "algorithms/factoring.hpp"

#include "checks/preview.hpp"
#include "checks/remarks.hpp"
#include "checks/rescaling.hpp"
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
    Attempts(Job& job, Run& run, const Matrix& a, Factors& factors, Factoring& steps)
        : job_(job), run_(run), factors_(factors),
          steps_(steps), subject_{a, job.arithmetic(is_complex(a.type))} {}

    const Subject& subject() const { return subject_; }
    const std::vector<std::string>& remarks() const { return remarks_; }

    Measurement insist_on_cholesky() {
        const Matrix& a = subject_.matrix;
        subject_.like_covariance = true;
        try {
            attempt(Scan::Kind::definite, [&](const Scan& scan) {
                const double asymmetry = scan.relative_asymmetry();
                const bool coarse = is_single(a.type) || is_single(subject_.arithmetic);
                if (asymmetry > (coarse ? 1e-5 : 1e-10)) {
                    fail<InputError>(
                        "{} is not symmetric (Hermitian): it differs from its transpose by about {:.0e} of "
                        "its size. Use --structure auto, or --triangle if only one triangle is filled",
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
        return steps_.measure(run_, factors_);
    }

    std::optional<Measurement> try_cholesky() {
        try {
            const bool suited = attempt(Scan::Kind::maybe_definite, [&](const Scan& scan) {
                subject_.like_covariance = is_symmetric_to_rounding(scan, subject_.arithmetic);
                return subject_.like_covariance && !run_.was_found_general();
            });
            return suited ? std::optional(steps_.measure(run_, factors_)) : std::nullopt;
        } catch (const PivotFailure&) {
            restore();
            return std::nullopt;
        }
    }

    /// Cholesky's scales are fixed by the diagonal, so a result that needs others takes LU.
    bool must_go_on_from(const Figures& cholesky) {
        if (!steps_.can_restore() || !(cholesky.condition < largest_condition) ||
            !is_magnified(cholesky, subject_.matrix.rows, subject_.arithmetic)) {
            return false;
        }
        is_definite_ = true;
        run_.start_afresh();
        restore();
        return true;
    }

    /// Tries other scales for as long as they may help, if the matrix can be had again.
    Measurement use_lu() {
        Rescaling rescaling(subject_.arithmetic);
        for (std::optional<ScaleHint> hint;;) {
            std::optional<Measurement> measured;
            Index zero_pivot = 0;
            factors_.pivots.lifts_zeros = hint.has_value();
            try {
                attempt(
                    Scan::Kind::general, [&](const Scan& scan) { return hint || has_no_zero_line(scan); },
                    hint);
                measured = steps_.measure(run_, factors_);
            } catch (const PivotFailure& failure) {
                zero_pivot = failure.column;
            }
            hint = steps_.can_restore() ? rescaling.after(*factors_.scan, measured, measured ? growth() : 0)
                                        : std::nullopt;
            if (!hint) {
                if (!measured) {
                    refuse_singular(subject_, fmt::format("pivot {} (counting from 0) is zero", zero_pivot));
                }
                return std::move(*measured);
            }
            run_.start_afresh();
            restore();
        }
    }

private:
    using Suits = std::function<bool(const Scan&)>;

    void restore() {
        job_.book(&Seconds::compute);
        run_.originals().forget();
        steps_.restore(run_, factors_);
    }

    bool has_no_zero_line(const Scan& scan) {
        if (const std::string line = scan.zero_line(); !line.empty()) {
            refuse_singular(subject_, line + " is all zero");
        }
        if (job_.options.structure == Structure::automatic && !is_definite_) {
            remarks_ = remarks_on(scan, subject_);
        }
        return true;
    }

    /// The scaled matrix's entries are at most 1.
    double growth() const {
        double largest = 0;
        for (const Complex pivot : factors_.pivots.values) {
            largest = std::max(largest, magnitude(pivot));
        }
        return largest;
    }

    /// Scans the matrix, and runs the sweeps for that kind of scan if it suits them.
    bool attempt(Scan::Kind kind, const Suits& suits, const std::optional<ScaleHint>& hint = {}) {
        if (const std::optional<bool> suited = hint ? std::nullopt : attempt_ahead_of_scan(kind, suits)) {
            return *suited;
        }
        Scan& scan = factors_.scan.emplace(subject_.matrix, kind, hint.value_or(ScaleHint{}));
        if (!run_.originals().visit(0, "scan", [&](Block columns, Index first) {
                return scan.add(columns, first, job_.threads);
            })) {
            return false;
        }
        scan.finish(job_.ranks);
        if (!suits(scan)) {
            return false;
        }
        steps_.keep(subject_.matrix.columns, job_.threads);
        compute(kind, scan.scaling());
        return true;
    }

    /// Returns nothing if the scan must come first after all. The matrix is then untouched.
    std::optional<bool> attempt_ahead_of_scan(Scan::Kind kind, const Suits& suits) {
        const Block a = run_.array_to_scan_late();
        const std::optional<Scaling> guess = a.empty() ? std::nullopt : preview(a, kind, job_.threads);
        if (!guess || !run_.can_scan_late(steps_.workload(factors_, structure_of(kind)))) {
            return std::nullopt;
        }
        Scan& scan = factors_.scan.emplace(subject_.matrix, kind);
        bool agreed = false;
        const auto add = [&](Block columns, Index first, int threads) {
            steps_.keep(first + columns.columns, threads);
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
        run_.compute(steps_.workload(factors_, structure), structure,
                     steps_.prepare(run_, factors_, structure), late_scan);
    }

    Job& job_;
    Run& run_;
    Factors& factors_;
    Factoring& steps_;
    Subject subject_;
    std::vector<std::string> remarks_;
    bool is_definite_ = false;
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

Figures factor_and_judge(Job& job, Run& run, const Matrix& a, Factors& factors, Factoring& steps) {
    Figures figures;
    guarding_checkpoint(run, [&] {
        Attempts attempts(job, run, a, factors, steps);
        const Structure asked = job.options.structure;
        std::optional<Measurement> measured;
        if (asked != Structure::general) {
            measured =
                asked == Structure::automatic ? attempts.try_cholesky() : attempts.insist_on_cholesky();
        }
        figures = measured && !attempts.must_go_on_from(measured->figures) ? measured->figures
                                                                           : attempts.use_lu().figures;
        job.ranks.together([&] {
            judge(attempts.subject(), figures, factors.pivots.values, job.options.force, job.report);
            judge(steps.narrowing(), job.report);
        });
        for (const std::string& remark : attempts.remarks()) {
            if (std::ranges::count(job.report.notices, remark) == 0) {
                job.notify(remark);
            }
        }
        add_determinant(factors.pivots, factors.scaling, job.report);
    });
    return figures;
}

} // namespace tileinv
