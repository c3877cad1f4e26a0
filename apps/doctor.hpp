#pragma once

#include "launch.hpp"

#include <tileinv/options.hpp>

namespace tileinv::cli {

/// Prints what a job would find here, and inverts a small matrix on each device. Throws the first failure,
/// after it has tried them all.
void doctor(const Options& options, const Launch& launch);

} // namespace tileinv::cli
