// One inversion, shared among the ranks of a communicator. All ranks call together, with the same arguments,
// and all return the same result or throw the same error. MPI must run with MPI_THREAD_MULTIPLE.
#pragma once

#include <tileinv/tileinv.hpp>

#include <mpi.h>

#pragma GCC visibility push(default)
namespace tileinv {

namespace detail {
Report invert_columns(MPI_Comm communicator, Scalar type, std::int64_t n, const SupplyColumns<void>& supply,
                      const ReceiveColumn<void>& receive, const Options& options);
} // namespace detail

/// Every rank must see both files.
Report invert_file(MPI_Comm communicator, const std::string& a, const std::string& x,
                   const Options& options = {});

/// Any rank may be asked for any column, and each column of the inverse reaches one rank.
template <class T>
Report invert(MPI_Comm communicator, std::int64_t n, const SupplyColumns<T>& supply,
              const ReceiveColumn<T>& receive, const Options& options = {}) {
    return detail::invert_columns(communicator, scalar_of<T>(), n, detail::untyped(supply),
                                  detail::untyped(receive), options);
}

} // namespace tileinv
#pragma GCC visibility pop
