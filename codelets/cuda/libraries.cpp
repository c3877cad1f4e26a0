#include "codelets/cuda/libraries.hpp"

#include "tiles/text.hpp"

#include <dlfcn.h>

namespace tileinv::cuda {

namespace {

template <class Found>
Found* required(Found* found) {
    if (found == nullptr) {
        fail<ResourceError>("CUDA's libraries could not be loaded ({0}): put those of CUDA {1} on "
                            "LD_LIBRARY_PATH, or pip install 'tileinv[cuda]'",
                            dlerror(), CUBLAS_VER_MAJOR);
    }
    return found;
}

/// One that the host program has loaded, such as PyTorch's, is found first. It stays open.
void* open_library(const char* name, int major_version) {
    return required(dlopen(fmt::format("lib{}.so.{}", name, major_version).c_str(), RTLD_LAZY | RTLD_LOCAL));
}

Libraries load() {
    Libraries found{};
// The headers rename some functions by macros, which must expand before the name becomes text.
#define TILEINV_TEXT(name) #name
#define TILEINV_FIND(function)                                                                               \
    found.function =                                                                                         \
        reinterpret_cast<decltype(found.function)>(required(dlsym(library, TILEINV_TEXT(function))));
    void* library = open_library("cublas", CUBLAS_VER_MAJOR);
    TILEINV_CUBLAS_FUNCTIONS(TILEINV_FIND)
    library = open_library("cusolver", CUSOLVER_VER_MAJOR);
    TILEINV_CUSOLVER_FUNCTIONS(TILEINV_FIND)
    return found;
}

} // namespace

const Libraries& libraries() {
    static const Libraries loaded = load();
    return loaded;
}

} // namespace tileinv::cuda
