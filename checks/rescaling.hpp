#pragma once

#include "checks/figures.hpp"
#include "checks/scan.hpp"

#include <optional>

namespace tileinv {

/// Whether a result's doubt comes from undoing the scales.
bool is_magnified(const Figures& figures, Index n, Scalar arithmetic);
/// Whether other scales may give a result that is worth factoring a matrix again for.
bool may_gain_by_rescaling(const Figures& figures, Index n, Scalar arithmetic);

/// Whether an inverse's residual is well above a stable method's, as when L⁻ᴴ S L⁻¹ cancels.
bool shows_cancellation(const Measurement& measured, const Fingerprint& a, Scalar arithmetic);

/// Chooses other scales for LU after a doubtful result.
///
/// Scaling by each line's largest entry can swamp the entries that matter. The best column scales are about
/// the sizes of the result's rows, so even a poor result points to better ones.
class Rescaling {
public:
    explicit Rescaling(Scalar arithmetic) : arithmetic_(arithmetic) {}

    /// Takes how a try ended: without a measurement if a pivot was zero. Returns nothing if it is to stand.
    std::optional<ScaleHint> after(const Scan& scan, const std::optional<Measurement>& measured,
                                   double growth);

private:
    struct Try {
        ScaleHint hint;
        double badness;
    };

    std::optional<ScaleHint> untried(const Scan& scan, const std::optional<Measurement>& measured) const;
    std::vector<double> in_range(std::vector<double> exponents) const;

    Scalar arithmetic_;
    double headroom_ = 0; ///< the exponent of the largest entries of A C
    std::vector<Try> tries_;
    bool repeating_best_ = false;
};

} // namespace tileinv
