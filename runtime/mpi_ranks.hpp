#pragma once

#include "runtime/ranks.hpp"

#include <mpi.h>

#include <memory>

namespace tileinv {

/// Works on a duplicate of `communicator`. MPI must run with MPI_THREAD_MULTIPLE.
std::unique_ptr<Ranks> make_mpi_ranks(MPI_Comm communicator);

} // namespace tileinv
