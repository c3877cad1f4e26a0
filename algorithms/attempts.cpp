#include "algorithms/attempts.hpp"

#include "checks/exact_symmetry.hpp"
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

const Method& method_for(Scan::Kind kind) {
    return Method::of(kind == Scan::Kind::general ? Structure::general : Structure::positive_definite);
}

/// The tries at one question, each a scan and the sweeps.
class Attempts {
public:
    Attempts(Job& job, Run& run, const Matrix& a, Scalar type, Backup& backup, Factors& factors,
             Question& question)
        : subject{a, type}, job_(job), run_(run), backup_(backup), factors_(factors), question_(question) {}

    Subject subject;
    std::vector<std::string> remarks;

    /// Nothing if the matrix is for LU after all.
    std::optional<Figures> by_cholesky() {
        const bool insisted = job_.options.structure == Structure::positive_definite;
        try {
            if (!attempt(insisted ? Scan::Kind::definite : Scan::Kind::maybe_definite)) {
                return std::nullopt;
            }
        } catch (const PivotFailure& failure) {
            if (insisted) {
                fail<SingularError>(
                    "{} is not positive definite: pivot {} (counting from 0) is not positive.{} {}",
                    subject.matrix.label, failure.column,
                    job_.report.operation == Operation::cholesky
                        ? ""
                        : " If it is indefinite, use --structure auto.",
                    singular_covariance_advice);
            }
            restart();
            return std::nullopt;
        }
        // Cholesky's scales are fixed by the diagonal, so a result that needs others takes LU.
        const Figures figures = question_.measure().figures;
        if (!backup_.is_whole() || !(figures.condition < largest_condition) ||
            !is_magnified(figures, subject.matrix.rows, subject.arithmetic)) {
            return figures;
        }
        is_definite_ = true;
        run_.start_afresh();
        restart();
        return std::nullopt;
    }

    /// Tries other scales for as long as they may help, if the matrix can be had again.
    Figures by_lu() {
        Rescaling rescaling(subject.arithmetic);
        for (;;) {
            std::optional<Measurement> measured;
            Index zero_pivot = 0;
            factors_.pivots.lifts_zeros = hint_.has_value();
            try {
                attempt(Scan::Kind::general);
                measured = question_.measure();
            } catch (const PivotFailure& failure) {
                zero_pivot = failure.column;
            }
            hint_ = backup_.is_whole() ? rescaling.after(*scan_, measured, measured ? growth() : 0)
                                       : std::nullopt;
            if (!hint_) {
                if (!measured) {
                    refuse_singular(subject, fmt::format("pivot {} (counting from 0) is zero", zero_pivot));
                }
                return measured->figures;
            }
            run_.start_afresh();
            restart();
        }
    }

private:
    void restart() {
        job_.book(&Seconds::compute);
        backup_.restart(run_.originals());
    }

    /// The scaled matrix's entries are at most 1.
    double growth() const {
        double largest = 0;
        for (const Complex pivot : factors_.pivots.values) {
            largest = std::max(largest, magnitude(pivot));
        }
        return largest;
    }

    void require_symmetric() const {
        const double asymmetry = scan_->relative_asymmetry();
        const bool coarse = is_single(subject.matrix.type) || is_single(subject.arithmetic);
        if (asymmetry > (coarse ? 1e-5 : 1e-10)) {
            fail<InputError>("{} is not symmetric (Hermitian): it differs from its transpose by about {:.0e} "
                             "of its size. Use "
                             "{}--triangle if only one triangle is filled",
                             subject.matrix.label, asymmetry,
                             job_.report.operation == Operation::cholesky ? "" : "--structure auto, or ");
        }
    }

    /// In mixed units, an asymmetry that is within the scaled matrix's rounding can be most of some
    /// solutions. A solve sees that and goes on to LU, which later ones cannot.
    bool cholesky_serves_later_solves() {
        constexpr double harmless_spread = 1024;
        if (!question_.serves_later_solves() || spread_of(scan_->column_scales) <= harmless_spread) {
            return true;
        }
        ExactSymmetry symmetry;
        run_.originals().visit(0, "scan", [&](Block columns, Index first) {
            through_host(columns, Access::read, job_.threads, [&](Block strip, Index offset) {
                symmetry.add(strip, first + offset, job_.threads);
            });
            return true;
        });
        factors_.are_of_every_entry = symmetry.holds(job_.ranks);
        is_definite_ = !factors_.are_of_every_entry; // as far as is known, so LU needs no remark
        return factors_.are_of_every_entry;
    }

    /// Whether a finished scan lets its method go on. Throws if no method could.
    bool suits(Scan::Kind kind) {
        switch (kind) {
        case Scan::Kind::definite:
            subject.like_covariance = true;
            require_symmetric();
            cholesky_serves_later_solves();
            return true;
        case Scan::Kind::maybe_definite:
            subject.like_covariance = is_symmetric_to_rounding(*scan_, subject.arithmetic);
            return subject.like_covariance && cholesky_serves_later_solves() && !run_.was_found_general();
        default:
            if (const std::string line = hint_ ? "" : scan_->zero_line(); !line.empty()) {
                refuse_singular(subject, line + " is all zero");
            }
            if (!hint_ && job_.options.structure == Structure::automatic && !is_definite_) {
                remarks = remarks_on(*scan_, subject);
            }
            return true;
        }
    }

    /// Scans the matrix, and runs the sweeps for that kind of scan if it suits them.
    bool attempt(Scan::Kind kind) {
        if (const std::optional<bool> suited = hint_ ? std::nullopt : attempt_ahead_of_scan(kind)) {
            return *suited;
        }
        Scan& scan = scan_.emplace(subject.matrix, kind, hint_.value_or(ScaleHint{}), question_.sides());
        Originals& originals = run_.originals();
        if (!originals.visit(0, "scan", [&](Block columns, Index first) {
                return scan.add(columns, first, job_.threads);
            })) {
            return false;
        }
        scan.finish(job_.ranks);
        if (!suits(kind)) {
            return false;
        }
        if (scan.needs_second_pass()) {
            originals.visit(0, "scan", [&](Block columns, Index first) {
                scan.add_again(columns, first, job_.threads);
                return true;
            });
        }
        factors_.fingerprint = scan.fingerprint(job_.ranks);
        backup_.keep(subject.matrix.columns, job_.threads);
        compute(method_for(kind), scan.scaling());
        return true;
    }

    /// Returns nothing if the scan must come first after all. The matrix is then untouched.
    std::optional<bool> attempt_ahead_of_scan(Scan::Kind kind) {
        const Block a = run_.array_to_scan_late();
        const std::optional<Scaling> guess = a.empty() ? std::nullopt : preview(a, kind, job_.threads);
        if (!guess || !run_.can_scan_late(question_.workload({method_for(kind), &factors_.pivots}))) {
            return std::nullopt;
        }
        Scan& scan = scan_.emplace(subject.matrix, kind);
        bool agreed = false;
        const auto add = [&](Block columns, Index first, int threads) {
            backup_.keep(first + columns.columns, threads);
            if (!scan.add(columns, first, threads)) {
                throw ScanDisagrees(true);
            }
            if (first + columns.columns == a.columns) {
                scan.finish(job_.ranks);
                if (const bool suited = suits(kind); !suited || !agrees_with(*guess, scan.scaling())) {
                    throw ScanDisagrees(!suited);
                }
                factors_.fingerprint = scan.fingerprint(job_.ranks);
                agreed = true;
            }
        };
        try {
            compute(method_for(kind), *guess, add);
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

    void compute(const Method& method, Scaling scaling, const LateScan& late_scan = {}) {
        job_.report.structure = method.structure;
        factors_.method = &method;
        factors_.are_of_every_entry |= method.panels == Shape::Panels::whole;
        factors_.scaling = std::move(scaling);
        run_.wait_for_plan();
        std::ranges::fill(factors_.pivots.values, 0);
        question_.prepare(run_.originals());
        run_.compute(question_.workload({method, &factors_.pivots}), method.structure, question_, late_scan);
    }

    Job& job_;
    Run& run_;
    Backup& backup_;
    Factors& factors_;
    Question& question_;
    std::optional<Scan> scan_;
    std::optional<ScaleHint> hint_;
    bool is_definite_ = false;
};

} // namespace

Run plan_answer(Job& job, const Operand& a, Factors& factors, Question& question,
                const Destination& destination) {
    std::vector<Operand> operands = question.operands();
    operands.insert(operands.begin(), a);
    return {job, question.workload({Method::of(job.options.structure), &factors.pivots}), operands,
            destination, factors.pivots};
}

Figures answer(Job& job, Run& run, const Operand& a, Backup& backup, Factors& factors, Question& question) {
    Figures figures;
    const auto work = [&] {
        question.screen(run.originals());
        Attempts attempts(job, run, *a.matrix, run.type(), backup, factors, question);
        const std::optional<Figures> by_cholesky =
            job.options.structure == Structure::general ? std::nullopt : attempts.by_cholesky();
        figures = by_cholesky ? *by_cholesky : attempts.by_lu();

        job.ranks.together(
            [&] { judge(attempts.subject, figures, factors.pivots.values, job.options.force, job.report); });
        question.judge_delivery();
        for (const std::string& remark : attempts.remarks) {
            if (std::ranges::count(job.report.notices, remark) == 0) {
                job.notify(remark);
            }
        }
        add_determinant(factors.pivots, factors.scaling, job.report);
    };
    try {
        run.guard(work);
    } catch (const SingularError& failure) {
        const bool is_lost = !backup.is_whole() && (question.has_started() || a.scale != 1);
        is_lost ? add_that_the_array_is_lost(failure) : throw;
    }
    return figures;
}

} // namespace tileinv
