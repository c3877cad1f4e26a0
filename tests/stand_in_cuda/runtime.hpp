// A CUDA runtime with several devices that can be surveyed, but compute nothing. The linker puts it in place
// of the real one's functions.
#pragma once

#include "tiles/span.hpp"

#include <vector>

namespace tileinv::testing {

struct StandInCard {
    Index free = Index{80} << 30;
    Index total = Index{80} << 30;
    bool is_taken = false; ///< by another process, in exclusive mode
    bool runs_kernels = true;
    bool pins = true;
    int copy_microseconds = 100;
    bool has_context = false;
};

struct StandInCuda {
    int driver_version;
    bool has_libraries = true;
    std::vector<StandInCard> cards;
};

StandInCuda& stand_in_cuda();

} // namespace tileinv::testing
