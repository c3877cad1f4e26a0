#pragma once

#include "tiles/scalar.hpp"

namespace tileinv {

/// The address space that OpenBLAS maps for each thread that is inside it.
constexpr Index blas_buffer_bytes = Index{129} << 20;

/// Sets OpenBLAS's thread count. The last of these to end restores the one that the first found. Throws if
/// the system's limits leave no room for the threads or their buffers.
class BlasThreads {
public:
    /// A `modest` one never raises the count, and leaves it to any other that lives. `callers` threads may
    /// call OpenBLAS at once.
    explicit BlasThreads(int count, bool modest = false, int callers = 1);
    BlasThreads(const BlasThreads&) = delete;
    BlasThreads& operator=(const BlasThreads&) = delete;
    ~BlasThreads();

private:
    int callers_;
};

/// Held around each call. An OpenMP build of OpenBLAS takes its count from the calling thread, where the
/// default is all cores.
class BlasTeam {
public:
    BlasTeam();
    BlasTeam(const BlasTeam&) = delete;
    BlasTeam& operator=(const BlasTeam&) = delete;
    ~BlasTeam();

private:
    int found_ = 0;
};

} // namespace tileinv
