#include "codelets/cpu/openblas.hpp"

#include "tiles/text.hpp"

#include <cblas.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <fstream>

namespace tileinv {

namespace {

using Config = decltype(&openblas_get_config);

const char* file_that_holds(const void* address) {
    Dl_info place{};
    return dladdr(address, &place) != 0 ? place.dli_fname : nullptr;
}

/// A search through this handle takes only that library and those that it was linked with.
void* library_that_holds(const void* address) {
    void* const handle = dlopen(file_that_holds(address), RTLD_LAZY | RTLD_NOLOAD);
    return handle != nullptr ? handle : dlopen(nullptr, RTLD_LAZY); // the program itself
}

bool has_our_integers(Config config) {
    return (std::string_view(config()).find("USE64BITINT") != std::string_view::npos) ==
           (sizeof(blasint) == 8);
}

/// Only a library that is loaded anew can be told to prefer its own symbols, and that takes another file.
void* load_private_copy(const char* path) {
    const std::string copy = fmt::format("/proc/self/fd/{}", memfd_create("openblas", MFD_CLOEXEC));
    const bool copied = static_cast<bool>(std::ofstream(copy) << std::ifstream(path).rdbuf() << std::flush);
    return copied ? dlopen(copy.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND) : nullptr;
}

void* find_openblas() {
    void* const own =
        dlsym(library_that_holds(reinterpret_cast<void*>(find_openblas)), "openblas_get_config");
    if (own == nullptr) {
        return RTLD_DEFAULT; // it is linked statically
    }
    // If another OpenBLAS came first, even our OpenBLAS's calls of its own kernels go there.
    void* const library = own == reinterpret_cast<void*>(openblas_get_config)
                              ? library_that_holds(own)
                              : load_private_copy(file_that_holds(own));
    if (library == nullptr ||
        !has_our_integers(reinterpret_cast<Config>(dlsym(library, "openblas_get_config")))) {
        fail<ResourceError>(
            "this program has loaded {}, which stands in the way of tileinv's own OpenBLAS: load "
            "tileinv first, or build it with that one",
            file_that_holds(reinterpret_cast<void*>(openblas_get_config)));
    }
    return library;
}

} // namespace

void* openblas_symbol(const char* name) {
    static void* const library = find_openblas();
    return dlsym(library, name);
}

} // namespace tileinv
