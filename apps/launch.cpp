#include "launch.hpp"

#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

#ifdef TILEINV_WITH_MPI
#include "runtime/mpi_ranks.hpp"
#endif

#include <algorithm>
#include <array>

namespace tileinv::cli {

namespace {

long variable(const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
}

/// SLURM_NTASKS would not do: a batch script has it without any launcher.
bool has_launcher() {
    return std::ranges::any_of(
        std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "PALS_LOCAL_SIZE"},
        [](const char* name) { return variable(name) > 1; });
}

} // namespace

Launch::Launch() : launched_(has_launcher()), is_cut_off_(launched_) {
#ifdef TILEINV_WITH_MPI
    if (launched_) {
        int threading = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
        ranks_ = make_mpi_ranks(MPI_COMM_WORLD);
        is_cut_off_ = ranks_->count == 1;
    }
#endif
}

void Launch::join([[maybe_unused]] const std::string& job) {
#ifdef TILEINV_WITH_MPI
    if (ranks_->count == 1) {
        return;
    }
    std::vector<Index> keys(ranks_->count);
    keys[ranks_->rank] = static_cast<Index>(checksum(std::as_bytes(std::span(job)), 0));
    ranks_->reduce(Ranks::Reduction::sum, keys);
    const Index key = keys[ranks_->rank];
    MPI_Comm own = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, static_cast<int>(std::ranges::find(keys, key) - keys.begin()),
                   ranks_->rank, &own);
    ranks_ = std::ranges::count(keys, key) > 1 ? make_mpi_ranks(own) : std::make_unique<Ranks>();
    MPI_Comm_free(&own);
#endif
}

Launch::~Launch() {
    ranks_.reset();
#ifdef TILEINV_WITH_MPI
    if (launched_) {
        MPI_Finalize();
    }
#endif
}

Ranks& Launch::ranks() const {
    if (is_cut_off_) {
        fail<InputError>(
            "the launcher started several processes, but MPI sees one: use srun --mpi=pmix or the "
            "mpirun of the MPI that tileinv was built with, if it was");
    }
    return *ranks_;
}

} // namespace tileinv::cli
