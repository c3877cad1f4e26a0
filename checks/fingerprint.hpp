#pragma once

#include "checks/probes.hpp"

namespace tileinv {

/// All that the checks need of a matrix A, in O(n) numbers. Â is R A C.
struct Fingerprint {
    std::vector<double> row_scales;    ///< R
    std::vector<double> column_scales; ///< C
    double norm = 0;                   ///< Â's largest sum of magnitudes in a row
    std::vector<ProbeRow> products;    ///< Â V
    /// Random vectors U and Âᴴ U, by which Uᴴ (b - Â x) is known without A. Only solves need them.
    std::vector<ProbeRow> left_probes;
    std::vector<ProbeRow> left_products;

    Index rows() const { return std::ssize(row_scales); }
    /// As much of Aᴴ's as a solve needs. The norm stays, since it only serves to estimate a condition number.
    Fingerprint adjoint() const {
        return {column_scales, row_scales, norm, {}, probe_rows(rows()), products};
    }
};

} // namespace tileinv
