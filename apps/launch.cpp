#include "launch.hpp"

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

Launch::Launch() : launched_(has_launcher()) {
#ifdef TILEINV_WITH_MPI
    if (launched_) {
        int threading = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
        ranks_ = make_mpi_ranks(MPI_COMM_WORLD);
    }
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
    if (launched_ && ranks_->count == 1) {
        fail<InputError>(
            "the launcher started several processes, but MPI sees one: use srun --mpi=pmix or the "
            "mpirun of the MPI that tileinv was built with, if it was");
    }
    return *ranks_;
}

} // namespace tileinv::cli
