#pragma once

#include "checks/fingerprint.hpp"
#include "checks/locality.hpp"
#include "checks/pattern.hpp"
#include "checks/row_sums.hpp"
#include "checks/scaling.hpp"
#include "tiles/matrix.hpp"

namespace tileinv {

/// For the row and the column of a diagonal entry.
inline double definite_scale(Complex diagonal) { return scale_for(std::sqrt(std::abs(diagonal))); }

/// One pass over a matrix A. It refuses NaN and Inf, finds power-of-two scales R and C, and multiplies the
/// scaled matrix R A C by the probes.
class Scan {
public:
    enum class Kind {
        general,         ///< scales each column, then the rows
        maybe_definite,  ///< R = C, from the diagonal; gives up at the first sign that Cholesky cannot work
        definite,        ///< likewise, but goes on to the end
        maybe_symmetric, ///< R = C, from each column's largest entry; gives up at the first sign of asymmetry
        symmetric
    };

    /// The sides from which it is multiplied by the probes.
    enum class Sides {
        right,
        both,
        both_unless_symmetric ///< enough for probes, to which an asymmetry within rounding makes no
                              ///< difference
    };

    Scan(const Matrix& matrix, Kind kind, ScaleHint hint = {}, Sides sides = Sides::right);

    /// Takes whole columns, from column `first` on. Returns false if it gives up.
    bool add(Block columns, Index first, int threads);
    void finish(Ranks& ranks);
    /// Probing from the left needs R, which only the whole pass tells. Unless that is nearly even, the
    /// columns must then be given again.
    bool needs_second_pass() const;
    void add_again(Block columns, Index first, int threads);
    Fingerprint fingerprint(Ranks& ranks);

    std::vector<double> row_scales;
    std::vector<double> column_scales;

    Index rows() const { return matrix_.rows; }
    /// A row of R A C V.
    ProbeRow products(Index row) const { return sums_.products(row) * row_scales[row]; }
    /// Of R A C, the largest sum of magnitudes in a row.
    double norm() const;
    /// A row or column that is all zero, in the user's terms, or nothing.
    std::string zero_line() const;
    /// The first row of A C that is all zero, or `rows()`.
    Index vanished_row() const;
    bool jitters_rows() const { return hint_.jitters_rows; }
    const Locality& locality() const { return locality_; }
    const Pattern& pattern() const { return pattern_; }
    /// An estimate of ‖A - flip(A)‖ / ‖A‖ for C A C.
    double relative_asymmetry(Op flip = Op::adjoint) const;
    /// As far as it has seen, also after it has given up.
    bool may_be_symmetric() const { return seen_.symmetric; }
    /// Of the rows of R A C, the least of their largest magnitudes.
    double weakest_row() const;
    /// For R = C: scales that bring each row's largest magnitude halfway to 1, on a log scale.
    ScaleHint evener_scales() const;
    Scaling scaling() const;

private:
    bool is_definite() const { return kind_ == Kind::definite || kind_ == Kind::maybe_definite; }
    void add_to(RowSums& sums, Block columns, Index first, std::span<double> largest_found, int threads);
    /// Returns the columns' largest magnitudes.
    std::vector<double> add_on_card(Block columns, Index first);
    double scale_of(Index column, double largest) const;

    const Matrix& matrix_;
    Kind kind_;
    ScaleHint hint_;
    Sides sides_;
    bool complex_ = false;
    std::vector<Complex> diagonal_; ///< for the definite kinds
    Symmetries seen_;
    RowSums sums_;
    std::vector<ProbeRow> left_probes_; ///< V, or R V in a second pass
    std::vector<ProbeRow> left_sums_;   ///< (A C)ᴴ times those
    Locality locality_;
    Pattern pattern_;
    Index zero_column_;
};

} // namespace tileinv
