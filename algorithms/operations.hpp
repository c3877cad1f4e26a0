// The operations, on matrices wherever they lie. The public functions only open those.
#pragma once

#include "runtime/delivery.hpp"

namespace tileinv {

/// If `destination` is the MemoryMatrix `a` itself, it is worked in place where it can be. It then needs no
/// backup if it is a copy of `original`.
Report invert(Job& job, const Matrix& a, const Destination& destination, const Matrix* original = nullptr);
/// As a job of its own, for another that needs the inverse's verdict. That one must have ended its turn.
Report invert_aside(Options options, const Matrix& a, Matrix& sink);

/// These two may be shared among ranks.
Report invert_file(Job& job, const std::string& a, const std::string& x);
Report invert_columns(Job& job, Scalar type, Index n, const SupplyColumns<void>& supply,
                      const ReceiveColumn<void>& receive);

/// The operands may have any layouts.
Report solve(Job& job, Matrix& a, Matrix& b, const Destination& x);
Report multiply(Job& job, Matrix& a, Matrix& b, const Destination& c);

Report verify(const Options& options, const Matrix& a, const Matrix& x);

/// The members of a stack lie side by side.
Report invert_stack(Job& job, const Matrix& stack, const Destination& destination);

/// `on_disk` is empty for a matrix that is not in a file.
Forecast forecast(Job& job, const MatrixInfo& a, std::optional<bool> on_disk, int ranks);

} // namespace tileinv
