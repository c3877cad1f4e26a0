// A look at a few columns, so that a GPU can start on a matrix while the scan is still reading it.
#pragma once

#include "checks/scan.hpp"

namespace tileinv {

/// The scaling that a scan of this kind will probably agree with, if the sample points to one.
std::optional<Scaling> preview(Block a, Scan::Kind kind, int threads);
/// Whether a previewed scaling is about as good as the scan's.
bool agrees_with(const Scaling& previewed, const Scaling& scanned);

} // namespace tileinv
