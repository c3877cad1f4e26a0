#pragma once

#include "checks/locality.hpp"
#include "checks/pattern.hpp"
#include "checks/row_sums.hpp"
#include "checks/scaling.hpp"
#include "tiles/matrix.hpp"

namespace tileinv {

/// For the row and the column of a diagonal entry.
inline double definite_scale(Complex diagonal) { return scale_for(std::sqrt(std::abs(diagonal))); }

/// Throws an InputError for the first entry of these columns that is not finite. It is slow.
void require_finite(const Matrix& matrix, Block columns, Index first, Index first_row = 0);
/// Likewise for a column that single precision leaves as zeros or subnormals, though it is stored larger.
void require_no_underflow(const Matrix& matrix, Block columns, Index first);

/// One pass over a matrix A. It refuses NaN and Inf, finds power-of-two scales R and C, and multiplies the
/// scaled matrix R A C by the probes.
class Scan {
public:
    enum class Kind {
        general,        ///< scales each column, then the rows
        maybe_definite, ///< R = C, from the diagonal; gives up at the first sign that Cholesky cannot work
        definite        ///< likewise, but goes on to the end
    };

    Scan(const Matrix& matrix, Kind kind, ScaleHint hint = {});

    /// Takes whole columns, from column `first` on. Returns false if it gives up.
    bool add(Block columns, Index first, int threads);
    void finish(Ranks& ranks);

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
    const Pattern& pattern() const { return pattern_; }
    /// An estimate of ‖A - Aᴴ‖ / ‖A‖ for C A C.
    double relative_asymmetry() const;
    Scaling scaling() const;

private:
    void add_to(RowSums& sums, Block columns, Index first, std::span<double> largest_found, int threads);
    double scale_of(Block columns, Index first, Index j, double largest) const;

    const Matrix& matrix_;
    Kind kind_;
    ScaleHint hint_;
    bool complex_ = false;
    RowSums sums_;
    Locality locality_;
    Pattern pattern_;
    Index zero_column_;
};

} // namespace tileinv
