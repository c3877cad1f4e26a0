#pragma once

#include "codelets/blas.hpp"

#include <memory>

namespace tileinv {

std::unique_ptr<Blas> make_cpu_blas();

/// Sets OpenBLAS's thread count, and restores the one that it found.
class BlasThreads {
public:
    explicit BlasThreads(int count);
    BlasThreads(const BlasThreads&) = delete;
    BlasThreads& operator=(const BlasThreads&) = delete;
    ~BlasThreads();

private:
    int found_;
};

} // namespace tileinv
