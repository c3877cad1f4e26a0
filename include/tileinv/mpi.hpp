// One job, shared among the ranks of a communicator. All ranks call together, with the same arguments,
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

// Every rank must see all files.
Report invert_file(MPI_Comm communicator, const std::string& a, const std::string& x,
                   const Options& options = {});
Report solve_file(MPI_Comm communicator, const std::string& a, const std::string& b, const std::string& x,
                  const Options& options = {});
Report multiply_file(MPI_Comm communicator, const std::string& a, const std::string& b, const std::string& c,
                     const Options& options = {});
Report factor_file(MPI_Comm communicator, const std::string& a, const std::string& factors,
                   const Options& options = {});
Report logdet_file(MPI_Comm communicator, const std::string& a, const Options& options = {});
Report cholesky_file(MPI_Comm communicator, const std::string& a, const std::string& l,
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
