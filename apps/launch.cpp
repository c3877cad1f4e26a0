#include "launch.hpp"

#include "tiles/text.hpp"

#include <tileinv/tileinv.hpp>
#ifdef TILEINV_WITH_MPI
#include <tileinv/mpi.hpp>
#endif

#include <algorithm>

namespace tileinv::cli {

namespace {

long variable(const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
}

/// SLURM_NTASKS would not do: a batch script has it without any launcher.
bool has_launcher() {
    return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "PALS_LOCAL_SIZE"},
                               [](const char* name) { return variable(name) > 1; });
}

} // namespace

#ifdef TILEINV_WITH_MPI

Launch::Launch() : launched_(has_launcher()) {
    if (launched_) {
        int threading = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    }
}

Launch::~Launch() {
    if (launched_) {
        MPI_Finalize();
    }
}

Report Launch::invert(const std::string& a, const std::string& x, const Options& options) const {
    if (!launched_) {
        return invert_file(a, x, options);
    }
    int count = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    if (count == 1) {
        fail<InputError>("the launcher started several processes, but MPI sees one: use srun --mpi=pmix, or this MPI's mpirun");
    }
    return invert_file(MPI_COMM_WORLD, a, x, options);
}

#else

Launch::Launch() : launched_(has_launcher()) {}
Launch::~Launch() = default;

Report Launch::invert(const std::string& a, const std::string& x, const Options& options) const {
    if (launched_) {
        fail<InputError>("the launcher started several processes, but this tileinv was built without MPI");
    }
    return invert_file(a, x, options);
}

#endif

} // namespace tileinv::cli
