// Finds routines in the OpenBLAS that tileinv was built with. The dynamic linker would take them from any
// BLAS that the host program has loaded first, which may be slower, or have 64-bit integers.
#pragma once

namespace tileinv {

/// Also looks in the libraries that OpenBLAS uses. Null if there is none of that name.
void* openblas_symbol(const char* name);

template <auto* linked>
auto* openblas_routine(const char* name) {
    static void* const found = openblas_symbol(name);
    return found != nullptr ? reinterpret_cast<decltype(linked)>(found) : linked;
}

} // namespace tileinv

#define TILEINV_OPENBLAS(routine) ::tileinv::openblas_routine<routine>(#routine)
