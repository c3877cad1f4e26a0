#pragma once

#include "algorithms/question.hpp"
#include "io/factors_file.hpp"
#include "runtime/run.hpp"

namespace tileinv {

/// A factorisation that outlives its job. It never changes, so several jobs may read it at once.
///
/// Its values are the triangular factors of the scaled matrix, with all pivots applied, so any tile width can
/// read them.
struct KeptFactors {
    explicit KeptFactors(Index n) : factors(n) {}

    Factors factors;
    InverseSizes inverse;
    /// The size, type and layout of the matrix that was factored.
    MatrixInfo matrix;
    /// That of an HDF5 file that the matrix's own tool reads the right way round.
    Layout result_layout = Layout::row_major;
    /// What the options made of that matrix, in words.
    std::string adjustments;
    Report report;
    /// Stands for the values in a checkpoint.
    std::uint64_t hash = 0;
    std::optional<TiledMatrix> memory; ///< that holds the values, unless a disk does
    std::unique_ptr<Matrix> values;

    /// Reads the record now, and the values as they are needed.
    static KeptFactors open(const std::string& name);
    /// Reads the values onto a GPU or into host memory, if the budgets allow.
    void load(Job& job);
    /// If they are worth it and fit. Returns whether they are on one.
    bool move_to_gpu(Job& job);
    FactorsRecord record(std::vector<Index> column_checksums) const;
    void save(Job& job, const std::string& name) const;
    /// Writes the values and publishes them, each strip of columns after `finish` has had it. For one rank.
    void deliver(Job& job, const Destination& destination, const Run::PanelVisitor& finish) const;
    /// Gives a job what it knows of the matrix. Refuses options that would make another matrix than was
    /// factored.
    void begin_report(Job& job) const;

    /// Onto a card, or into host memory if that is null.
    void copy_values_to(Card* card, Job& job);

    /// The arithmetic beside operands that are `complex` or not.
    Scalar arithmetic(bool complex) const {
        return scalar_with(complex || is_complex(values->type), is_single(values->type));
    }
};

std::string describe_adjustments(const Options& options);

/// Answers one question from kept factors.
class KeptAnswer {
public:
    KeptAnswer(Job& job, const KeptFactors& kept, Question& question, const Destination& destination);

    Run& run() { return run_; }
    /// Runs the sweeps.
    Measurement measure();
    void judge(const Figures& figures);

private:
    Job& job_;
    const KeptFactors& kept_;
    Question& question_;
    Pivots none_;
    Workload workload_;
    Run run_;
};

} // namespace tileinv
