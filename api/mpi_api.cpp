#include <tileinv/mpi.hpp>

#include "algorithms/operations.hpp"
#include "runtime/mpi_ranks.hpp"

namespace tileinv {

namespace {

template <class Operation>
Report on_ranks(MPI_Comm communicator, const Options& options, const Operation& operation) {
    const std::unique_ptr<Ranks> ranks = make_mpi_ranks(communicator);
    Job job(options, ranks->count > 1 ? *ranks : Job::alone());
    return operation(job);
}

} // namespace

Report invert_file(MPI_Comm communicator, const std::string& a, const std::string& x,
                   const Options& options) {
    return on_ranks(communicator, options, [&](Job& job) { return invert_file(job, a, x); });
}

Report detail::invert_columns(MPI_Comm communicator, Scalar type, std::int64_t n,
                              const SupplyColumns<void>& supply, const ReceiveColumn<void>& receive,
                              const Options& options) {
    return on_ranks(communicator, options,
                    [&](Job& job) { return tileinv::invert_columns(job, type, n, supply, receive); });
}

} // namespace tileinv
