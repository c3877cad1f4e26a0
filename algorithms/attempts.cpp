#include "algorithms/attempts.hpp"

#include "checks/exact_symmetry.hpp"
#include "checks/preview.hpp"
#include "checks/remarks.hpp"
#include "checks/rescaling.hpp"
#include "codelets/symmetric_pivots.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Ends a job that started ahead of its scan.
struct ScanDisagrees : std::exception {
    explicit ScanDisagrees(bool unsuited) : unsuited(unsuited) {}
    bool unsuited; ///< to the method. Otherwise only the scaling was wrong.
};

/// Of scales that magnify no error much.
constexpr double harmless_spread = 1024;

/// The tries at one question, each a scan and the sweeps.
class Attempts {
public:
    Attempts(Job& job, Run& run, const Matrix& a, Scalar type, Backup& backup, Factors& factors,
             Question& question)
        : subject{a, type}, job_(job), run_(run), backup_(backup), factors_(factors), question_(question) {}

    Subject subject;
    std::vector<std::string> remarks;

    /// Each method in turn that the options allow, until one suits the matrix.
    Figures by_best_method() {
        const Structure said = job_.options.structure;
        std::optional<Figures> figures;
        if (said == Structure::automatic || said == Structure::positive_definite) {
            figures = by_cholesky();
        }
        if (!figures &&
            (said == Structure::symmetric || (said == Structure::automatic && may_be_indefinite()))) {
            figures = by_ldl();
        }
        if (!figures && flip_ != Op::none && question_.is_whole_inverse() &&
            !run_.had_come_to(plain_lu().name)) {
            figures = by_averaged_lu();
        }
        return figures ? *figures : by_lu(plain_lu());
    }

private:
    static const Method& plain_lu() { return Method::of(Structure::general); }

    /// Nothing if the matrix is for another method after all.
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

    /// After Cholesky has not suited.
    bool may_be_indefinite() {
        if (is_definite_) {
            return false;
        }
        if (subject.like_covariance) {
            remarks = {lost_definiteness(subject.matrix)};
        }
        // A finished scan has ruled out only A = Aᴴ.
        const bool may_be =
            (!scan_ || scan_->may_be_symmetric()) && (!is_unsymmetric_ || is_complex(subject.arithmetic));
        return job_.ranks.reduced(Ranks::Reduction::min, Index{may_be ? 1 : 0}) != 0;
    }

    /// Nothing if it would be less accurate than LU.
    std::optional<Figures> by_ldl() {
        try {
            if (!attempt(job_.options.structure == Structure::symmetric ? Scan::Kind::symmetric
                                                                        : Scan::Kind::maybe_symmetric)) {
                return std::nullopt;
            }
        } catch (const PivotFailure&) {
            restart();
            return std::nullopt;
        }
        const Measurement measured = question_.measure();
        const bool is_inverse = dynamic_cast<const Inversion*>(&question_) != nullptr;
        const bool is_doubtful =
            may_gain_by_rescaling(measured.figures, subject.matrix.rows, subject.arithmetic) ||
            has_blurred_zeros(measured.figures) ||
            (is_inverse && shows_cancellation(measured, factors_.fingerprint, subject.arithmetic));
        if (!is_doubtful || !backup_.is_whole()) {
            return measured.figures;
        }
        run_.start_afresh();
        restart();
        return std::nullopt;
    }

    /// Turning pairs mixes zeros with their neighbours, which LU does not. An ill-conditioned matrix may be
    /// far more sensitive there, and the part that is asked for may be lost in the rounding.
    bool has_blurred_zeros(const Figures& figures) const {
        const auto is_turned = [](Index code) {
            return SymmetricPivot::of(code).role == SymmetricPivot::Role::sum;
        };
        const Index pairs = std::ranges::count_if(factors_.pivots.rows, is_turned);
        return (figures.condition > 1e4 && pairs > 4) ||
               (question_.excerpt && 4 * pairs > subject.matrix.rows);
    }

    /// Nothing if only the inverse as LU leaves it may pass.
    std::optional<Figures> by_averaged_lu() {
        const Figures figures = by_lu(Method::averaged_lu(flip_));
        if (figures.passes() || !(figures.condition < largest_condition) || !backup_.is_whole()) {
            return figures;
        }
        remarks.push_back(fmt::format("{} is so nearly singular that its inverse passes the check only "
                                      "without being made exactly symmetric",
                                      subject.matrix.label));
        run_.start_afresh();
        restart();
        return std::nullopt;
    }

    /// Tries other scales for as long as they may help, if the matrix can be had again.
    Figures by_lu(const Method& lu) {
        lu_ = &lu;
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

    void restart() {
        job_.book(&Seconds::compute);
        backup_.restart(run_.originals(), flip_);
    }

    /// The scaled matrix's entries are at most 1.
    double growth() const {
        double largest = 0;
        for (const Complex pivot : factors_.pivots.values) {
            largest = std::max(largest, magnitude(pivot));
        }
        return largest;
    }

    const Method& method_for(Scan::Kind kind) const {
        switch (kind) {
        case Scan::Kind::general: return *lu_;
        case Scan::Kind::definite:
        case Scan::Kind::maybe_definite: return Method::of(Structure::positive_definite);
        default: return Method::ldl(flip_);
        }
    }

    bool had_come_to_lu() {
        return run_.had_come_to(plain_lu().name) || run_.had_come_to(Method::averaged_lu(flip_).name);
    }

    /// Scans again until each row has an entry near 1, since only then does the size of L tell its growth.
    bool even_out(Scan::Kind kind) {
        constexpr int most_scans = 8;
        constexpr double weakest_even_row = 1.0 / 32;
        for (int scans = 1; scan_->weakest_row() < weakest_even_row; ++scans) {
            if (scans == most_scans || scan_->weakest_row() == 0 || !scan(kind, scan_->evener_scales())) {
                return false;
            }
        }
        return true;
    }

    bool suits_ldl(Scan::Kind kind) {
        const bool is_even = even_out(kind);
        const Op transpose = is_complex(subject.arithmetic) ? Op::transpose : Op::adjoint;
        if (kind == Scan::Kind::symmetric) {
            require_symmetric(transpose);
            flip_ = transpose;
        }
        for (const Op flip : {Op::adjoint, transpose}) {
            if (is_even && flip_ == Op::none && is_symmetric_to_rounding(*scan_, subject.arithmetic, flip)) {
                flip_ = flip;
            }
        }
        // Mixed units can magnify errors, which takes another try to mend.
        const bool can_mend = backup_.is_whole() && !question_.serves_later_solves();
        // LU keeps the zeros of a banded or sparse matrix, and with them digits that LDL loses.
        return is_even && flip_ != Op::none && !scan_->locality().is_local() &&
               (can_mend || spread_of(scan_->column_scales) <= harmless_spread) && !had_come_to_lu();
    }

    void require_symmetric(Op flip) const {
        const double asymmetry = scan_->relative_asymmetry(flip);
        const bool coarse = is_single(subject.matrix.type) || is_single(subject.arithmetic);
        if (asymmetry > (coarse ? 1e-5 : 1e-10)) {
            fail<InputError>("{} is not symmetric{}: it differs from its transpose by about {:.0e} "
                             "of its size. Use "
                             "{}--triangle if only one triangle is filled",
                             subject.matrix.label, flip == Op::adjoint ? " (Hermitian)" : "", asymmetry,
                             job_.report.operation == Operation::cholesky ? "" : "--structure auto, or ");
        }
    }

    /// In mixed units, an asymmetry that is within the scaled matrix's rounding can be most of some
    /// solutions. A solve sees that and goes on to LU, which later ones cannot.
    bool cholesky_serves_later_solves() {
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
            require_symmetric(Op::adjoint);
            flip_ = Op::adjoint;
            cholesky_serves_later_solves();
            return true;
        case Scan::Kind::maybe_definite:
            subject.like_covariance = is_symmetric_to_rounding(*scan_, subject.arithmetic);
            is_unsymmetric_ = !subject.like_covariance;
            flip_ = subject.like_covariance ? Op::adjoint : Op::none;
            return subject.like_covariance && cholesky_serves_later_solves() && !had_come_to_lu() &&
                   !run_.had_come_to(Method::ldl(flip_).name);
        case Scan::Kind::symmetric:
        case Scan::Kind::maybe_symmetric: return suits_ldl(kind);
        default:
            if (const std::string line = hint_ ? "" : scan_->zero_line(); !line.empty()) {
                refuse_singular(subject, line + " is all zero");
            }
            if (!hint_ && job_.options.structure == Structure::automatic && flip_ == Op::none) {
                remarks = remarks_on(*scan_, subject);
            }
            return true;
        }
    }

    /// Returns false if it gives up.
    bool scan(Scan::Kind kind, ScaleHint hint) {
        Scan& scan = scan_.emplace(subject.matrix, kind, std::move(hint), question_.sides());
        if (!run_.originals().visit(0, "scan", [&](Block columns, Index first) {
                return scan.add(columns, first, job_.threads);
            })) {
            return false;
        }
        scan.finish(job_.ranks);
        return true;
    }

    /// Scans the matrix, and runs the sweeps for that kind of scan if it suits them.
    bool attempt(Scan::Kind kind) {
        const bool is_for_ldl = kind == Scan::Kind::symmetric || kind == Scan::Kind::maybe_symmetric;
        if (const std::optional<bool> suited =
                hint_ || is_for_ldl ? std::nullopt : attempt_ahead_of_scan(kind)) {
            return *suited;
        }
        if (!scan(kind, hint_.value_or(ScaleHint{})) || !suits(kind)) {
            return false;
        }
        Scan& scan = *scan_;
        Originals& originals = run_.originals();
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
        factors_.are_of_every_entry =
            method.swaps_rows() || (method.is_cholesky() && factors_.are_of_every_entry);
        factors_.scaling = std::move(scaling);
        run_.wait_for_plan();
        std::ranges::fill(factors_.pivots.values, 0);
        question_.prepare(run_.originals());
        run_.compute(question_.workload({method, &factors_.pivots}), method.name, question_, late_scan);
    }

    Job& job_;
    Run& run_;
    Backup& backup_;
    Factors& factors_;
    Question& question_;
    std::optional<Scan> scan_;
    std::optional<ScaleHint> hint_;
    const Method* lu_ = &plain_lu();
    Op flip_ = Op::none; ///< of itself that the matrix is known to equal, to rounding
    bool is_definite_ = false;
    bool is_unsymmetric_ = false;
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
        figures = attempts.by_best_method();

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
