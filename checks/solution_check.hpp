#pragma once

#include "checks/figures.hpp"

#include <mutex>

namespace tileinv {

/// What solving Â Z = V for the probes tells of Â⁻¹. With it a singular matrix is refused even if B lies in
/// its range.
struct InverseSizes {
    std::vector<double> rows; ///< their 2-norms
    double residual = 0;      ///< the one that an inverse would have
    double largest = 0;
    double spread = 1;
    double weighted_norm = 0; ///< of C Â⁻¹ over C's largest, in the Frobenius norm

    InverseSizes() = default;
    InverseSizes(std::vector<double> row_norms, double probes_residual,
                 std::span<const double> column_scales);
};

/// Measures each column x of a solution without A, as ‖Uᴴ b̂ - (Âᴴ U)ᴴ x̂‖ estimates ‖b̂ - Â x̂‖.
///
/// A residual r of the scaled system puts an error of C Â⁻¹ r in the solution.
class SolutionCheck {
public:
    /// What errors are relative to.
    enum class Size {
        of_each_column, ///< each is the answer to a question of its own
        of_whole        ///< they are part of one inverse
    };

    /// The sweeps multiply column j of B by scales[j]. The probes follow as further columns.
    SolutionCheck(const Fingerprint& a, std::span<const double> scales, Scalar type, Size size);

    /// Takes columns of B from column `first` on, on the rank that will see their solutions.
    void expect(Block b, Index first, int threads);
    void start();
    void add(Block x, Index first, int threads);

    /// Of the probes' solutions, if they were solved for.
    InverseSizes inverse_sizes(Ranks& ranks);
    Measurement finish(Ranks& ranks, const InverseSizes& sizes);

private:
    /// A scaled column, times the power of two `unit` that brings it to about 1.
    struct Probed {
        double unit = 1;
        double norm = 0;
        ProbeRow products{};
    };
    /// The worst of some columns, or sums over the probes.
    struct Findings {
        double residual = 0;
        /// The logarithms of the error over InverseSizes::weighted_norm, and of the size that it is relative
        /// to.
        double error = -INFINITY;
        double size = -INFINITY;
        double vanished = 0;
        double probes_squares = 0;
        std::vector<double> rows;
        std::vector<double> inverse_squares;
    };

    Index columns() const { return std::ssize(scales_); }
    Probed probe(Block column, Index index, std::span<const double> row_scales,
                 std::span<const ProbeRow> probes, Block scaled) const;
    void measure(Block x, Index index, Block scaled, Findings& findings) const;

    const Fingerprint& a_;
    std::span<const double> scales_;
    Scalar type_;
    Size size_;
    std::vector<double> unscaling_; ///< C⁻¹
    double largest_scale_ = 0;
    std::vector<Probed> expected_;
    Findings findings_;
    std::mutex merging_;
};

} // namespace tileinv
