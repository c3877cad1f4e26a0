#include "launch.hpp"

#include "tiles/checksum.hpp"
#include "tiles/text.hpp"

#ifdef TILEINV_WITH_MPI
#include "runtime/mpi_ranks.hpp"
#endif

#include <algorithm>
#include <array>
#include <cstring>

namespace tileinv::cli {

namespace {

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

/// How many processes the launcher says that it started, or 0. SLURM_NTASKS would not do: a batch script has
/// it without any launcher.
long launched_count() {
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        if (const char* text = std::getenv(name)) {
            return std::strtol(text, nullptr, 10);
        }
    }
    return 0;
}

/// `srun --mpi=none` sets none of these, and MPI may abort under it. Cray's PALS may give no count.
[[maybe_unused]] bool launcher_offers_mpi() {
    return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK", "PALS_RANKID"},
                               is_set);
}

} // namespace

Launch::Launch() {
#ifdef TILEINV_WITH_MPI
    if (launcher_offers_mpi() && launched_count() != 1) {
        int threading = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
        has_mpi_ = true;
        ranks_ = make_mpi_ranks(MPI_COMM_WORLD);
    }
#endif
    is_cut_off_ = ranks_->count == 1 && launched_count() > 1;
    if (ranks_->count == 1) {
        ranks_ = std::make_unique<Ranks>();
    }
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
    if (has_mpi_) {
        MPI_Finalize();
    }
#endif
}

std::string Launch::describe() const {
    std::string text = "not built in";
#ifdef TILEINV_WITH_MPI
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
    int length = 0;
    MPI_Get_library_version(version.data(), &length);
    text.assign(version.data(), std::strcspn(version.data(), ",\n"));
#endif
    return text + (is_cut_off_ ? "; it does not connect the launcher's processes, so each runs on its own"
                   : ranks_->count > 1 ? fmt::format("; {} ranks, of which this is the first", ranks_->count)
                                       : "; one process");
}

} // namespace tileinv::cli
