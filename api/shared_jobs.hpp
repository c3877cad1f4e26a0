// What the public functions, their MPI forms and the command have in common.
#pragma once

#include "algorithms/operations.hpp"

namespace tileinv {

/// `names` are those that the command of that name takes. `verify` is for one process.
Report run_on_files(Operation operation, const std::vector<std::string>& names, Options options,
                    Ranks& ranks = Job::alone());

Report invert_columns(Job& job, Scalar type, Index n, const SupplyColumns<void>& supply,
                      const ReceiveColumn<void>& receive);

/// A size such as 512M or 16G.
std::uint64_t parse_bytes(const std::string& text);

/// Those with which `cholesky` factors.
Options for_cholesky(Options options);

} // namespace tileinv
