#pragma once

#include "arguments.hpp"

#include <tileinv/report.hpp>

namespace tileinv::cli {

/// The report of the median call, whose `seconds.total` is measured from outside the API.
Report bench(const Arguments& arguments);

} // namespace tileinv::cli
