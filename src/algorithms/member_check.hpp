// The scan and the check of one member of a stack. They measure what Scan and InverseCheck do, without the
// bookkeeping that would outweigh a small matrix.
#pragma once

#include "tiles/block.hpp"

namespace tileinv {

struct MemberFigures {
    double residual = 0;
    double condition = 0;
};

class MemberCheck {
public:
    explicit MemberCheck(Index n);
    /// The length of `notes`.
    Index note_length() const { return 10 * n_ + 1; }

    /// Scales a packed matrix in place, and leaves in `notes` what `finish` needs. False if it is not finite.
    bool prepare(Block member, double* notes) const;
    /// Unscales the inverse, rounds it to `output` and measures it.
    MemberFigures finish(Block inverse, const double* notes, Scalar output) const;

private:
    Index n_;
    std::vector<double> probes_;
};

} // namespace tileinv
