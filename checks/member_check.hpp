// The scan and the check of a small member of a stack. They add up the figures that Scan and InverseCheck do,
// without the bookkeeping that would outweigh it. A member with any doubt is then inverted as a single
// matrix.
#pragma once

#include "checks/figures.hpp"

namespace tileinv {

class MemberCheck {
public:
    explicit MemberCheck(Index n);
    /// The length of `notes`.
    Index note_length() const { return 10 * n_ + 2; }

    /// Scales a packed matrix in place, and leaves in `notes` what `finish` needs. False if it is not finite.
    bool prepare(Block member, double* notes) const;
    /// Unscales the inverse, gives it any exact symmetry that the member had, and measures it.
    Figures finish(Block inverse, const double* notes) const;

private:
    Index n_;
    std::vector<double> probes_;
};

} // namespace tileinv
