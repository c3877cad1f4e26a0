#pragma once

#include "algorithms/workloads.hpp"
#include "checks/diagonal_check.hpp"
#include "checks/excerpt.hpp"
#include "checks/scan.hpp"
#include "checks/verdict.hpp"
#include "runtime/originals.hpp"

namespace tileinv {

/// What is asked of a matrix: the sweeps that answer it, and the check of their answer.
class Question : public ResultCheck {
public:
    virtual Workload workload(Start start) = 0;
    /// Its operands after the first.
    virtual std::vector<Operand> operands() const { return {}; }
    virtual Scan::Sides sides() const { return Scan::Sides::right; }
    /// Whether the factors must also suit right-hand sides that come later.
    virtual bool serves_later_solves() const { return false; }
    /// Whether it delivers the whole inverse, which should then have the symmetry of the matrix.
    virtual bool is_whole_inverse() const { return false; }
    /// Refuses bad values in those operands, before the matrix is read.
    virtual void screen(Originals& /*originals*/) {}
    /// Just before the sweeps, once the scales are chosen.
    virtual void prepare(Originals& /*originals*/) {}
    /// After them.
    virtual Measurement measure() = 0;

    /// Whether sweeps have begun, and so may have changed an array that is worked in place.
    bool has_started() const { return started_; }
    /// Adds to the verdict what narrowing the result, or taking a part of it, does.
    void judge_delivery();
    /// Set for a question that delivers only a part of what it computes.
    std::optional<Excerpt> excerpt;

protected:
    Question(Job& job, const Factors& factors, Scalar type)
        : job_(job), factors_(factors), type_(type), narrowing_(type, type) {}

    virtual double excerpt_error() const { return excerpt->error(job_.report, factors_.fingerprint, {}); }
    void start_watching();
    void watch(const ResultColumns& columns);

    Job& job_;
    const Factors& factors_;
    Scalar type_; ///< of the arithmetic
    Narrowing narrowing_;

private:
    bool started_ = false;
};

/// The whole inverse, or the diagonal of it.
class Inversion : public Question {
public:
    Inversion(Job& job, const Factors& factors, Scalar type)
        : Question(job, factors, type), places_(factors.pivots) {}

    Workload workload(Start start) override;
    bool is_whole_inverse() const override { return !excerpt; }
    void start() override;
    void add(const Tile& tile, const ResultColumns& columns) override;
    Measurement measure() override;

private:
    ColumnPlaces places_;
    std::optional<InverseCheck> check_;
};

/// The diagonal, which with Cholesky needs only L⁻¹. It must be given its excerpt.
class Diagonal final : public Inversion {
public:
    using Inversion::Inversion;

    Workload workload(Start start) override;
    void start() override;
    void add(const Tile& tile, const ResultColumns& columns) override;
    Measurement measure() override;

private:
    std::optional<DiagonalCheck> check_; ///< if L⁻¹ is all that it computes
};

/// A X = B, or Aᴴ X = B. Without any columns in B, it only checks the factors.
class Solution final : public Question {
public:
    /// `known` spares solving for the probes.
    Solution(Job& job, const Factors& factors, Scalar type, const Matrix& b, Op op = Op::none,
             const InverseSizes* known = nullptr);

    /// B is these columns of the identity, so its leading zeros need no work.
    std::span<const Index> ones;
    /// Whether column j of the result is column ones[j] of the destination, in place of column j.
    bool follows_ones = false;
    /// Whether the job wants the factors, and not the solution.
    bool keeps_factors = false;
    /// Tells its checkpoints from those of a plain solve.
    std::string variant;

    Workload workload(Start start) override;
    std::vector<Operand> operands() const override { return {{&b_}, {&probes_}}; }
    Scan::Sides sides() const override {
        return b_.columns > 0 ? Scan::Sides::both : Scan::Sides::both_unless_symmetric;
    }
    bool serves_later_solves() const override { return keeps_factors && b_.columns > 0; }
    void screen(Originals& originals) override;
    void prepare(Originals& originals) override;
    void start() override;
    void add(const Tile& tile, const ResultColumns& columns) override;
    Measurement measure() override;

    Op op() const { return right_.op; }
    /// After that.
    const InverseSizes& inverse_sizes() const { return known_ != nullptr ? *known_ : found_; }

private:
    const Fingerprint& system() const { return adjoint_ ? *adjoint_ : factors_.fingerprint; }
    double excerpt_error() const override { return excerpt->error(job_.report, system(), ones); }
    void find_swaps_and_zeros(Start start);

    const Matrix& b_;
    const InverseSizes* known_;
    bool is_factored_ = false;
    InverseSizes found_;
    RightSides right_;
    std::vector<Index> undoing_swaps_;
    std::optional<Fingerprint> adjoint_;
    Buffer probes_values_;
    MemoryMatrix probes_;
    std::optional<SolutionCheck> check_;
};

} // namespace tileinv
