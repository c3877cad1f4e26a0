#include <tileinv/mpi.hpp>

#include "api/shared_jobs.hpp"
#include "runtime/mpi_ranks.hpp"

namespace tileinv {

namespace {

template <class Work>
Report on_ranks(MPI_Comm communicator, const Work& work) {
    const std::unique_ptr<Ranks> ranks = make_mpi_ranks(communicator);
    return work(ranks->count > 1 ? *ranks : Job::alone());
}

Report on_files(MPI_Comm communicator, Operation operation, const std::vector<std::string>& names,
                const Options& options) {
    return on_ranks(communicator,
                    [&](Ranks& ranks) { return run_on_files(operation, names, options, ranks); });
}

} // namespace

Report invert_file(MPI_Comm communicator, const std::string& a, const std::string& x,
                   const Options& options) {
    return on_files(communicator, Operation::invert, {a, x}, options);
}

Report solve_file(MPI_Comm communicator, const std::string& a, const std::string& b, const std::string& x,
                  const Options& options) {
    return on_files(communicator, Operation::solve, {a, b, x}, options);
}

Report multiply_file(MPI_Comm communicator, const std::string& a, const std::string& b, const std::string& c,
                     const Options& options) {
    return on_files(communicator, Operation::multiply, {a, b, c}, options);
}

Report factor_file(MPI_Comm communicator, const std::string& a, const std::string& factors,
                   const Options& options) {
    return on_files(communicator, Operation::factor, {a, factors}, options);
}

Report logdet_file(MPI_Comm communicator, const std::string& a, const Options& options) {
    return on_files(communicator, Operation::logdet, {a}, options);
}

Report cholesky_file(MPI_Comm communicator, const std::string& a, const std::string& l,
                     const Options& options) {
    return on_files(communicator, Operation::cholesky, {a, l}, options);
}

Report detail::invert_columns(MPI_Comm communicator, Scalar type, std::int64_t n,
                              const SupplyColumns<void>& supply, const ReceiveColumn<void>& receive,
                              const Options& options) {
    return on_ranks(communicator, [&](Ranks& ranks) {
        Report report;
        ranks.together([&] {
            Job job(options, ranks);
            report = tileinv::invert_columns(job, type, n, supply, receive);
        });
        return report;
    });
}

} // namespace tileinv
