#pragma once

#include "codelets/blas.hpp"

#include <memory>
#include <mutex>

namespace tileinv {

std::unique_ptr<Blas> make_cpu_blas();

/// Sets OpenBLAS's thread count. The last of these to end restores the one that the first found.
class BlasThreads {
public:
    /// A `modest` one never raises the count, and leaves it to any other that lives.
    explicit BlasThreads(int count, bool modest = false);
    BlasThreads(const BlasThreads&) = delete;
    BlasThreads& operator=(const BlasThreads&) = delete;
    ~BlasThreads();

private:
    static inline std::mutex mutex_;
    static inline int alive_ = 0;
    static inline int found_ = 0;
};

} // namespace tileinv
