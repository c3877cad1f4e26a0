// cuBLAS and cuSOLVER take 0.1 s to load and may be absent, so they are opened only when a job uses a GPU.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

namespace tileinv::cuda {

// clang-format off
#define TILEINV_CUBLAS_FUNCTIONS(X)                                                                          \
    X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasGetStatusString)                             \
    X(cublasSgemm_64) X(cublasDgemm_64) X(cublasCgemm_64) X(cublasZgemm_64) X(cublasGemmEx_64)               \
    X(cublasSsyrk_64) X(cublasDsyrk_64) X(cublasCherk_64) X(cublasZherk_64)                                  \
    X(cublasStrsm_64) X(cublasDtrsm_64) X(cublasCtrsm_64) X(cublasZtrsm_64)                                  \
    X(cublasStrsv_64) X(cublasDtrsv_64) X(cublasCtrsv_64) X(cublasZtrsv_64)                                  \
    X(cublasCsyrk_64) X(cublasZsyrk_64)                                                                      \
    X(cublasStrmm_64) X(cublasDtrmm_64) X(cublasCtrmm_64) X(cublasZtrmm_64)                                  \
    X(cublasSgetrfBatched) X(cublasDgetrfBatched) X(cublasCgetrfBatched) X(cublasZgetrfBatched)              \
    X(cublasSgetriBatched) X(cublasDgetriBatched) X(cublasCgetriBatched) X(cublasZgetriBatched)
#define TILEINV_CUSOLVER_FUNCTIONS(X)                                                                        \
    X(cusolverDnCreate) X(cusolverDnDestroy) X(cusolverDnSetStream)                                          \
    X(cusolverDnXgetrf_bufferSize) X(cusolverDnXgetrf) X(cusolverDnXpotrf_bufferSize) X(cusolverDnXpotrf)
// clang-format on

/// Their functions, under their own names.
struct Libraries {
#define TILEINV_DECLARE(function) decltype(&::function) function; // NOLINT(*-macro-parentheses): a name
    TILEINV_CUBLAS_FUNCTIONS(TILEINV_DECLARE)
    TILEINV_CUSOLVER_FUNCTIONS(TILEINV_DECLARE)
#undef TILEINV_DECLARE
};

/// Throws a ResourceError that names what is missing.
const Libraries& libraries();

inline void destroy_cublas(cublasHandle_t handle) { libraries().cublasDestroy(handle); }
inline void destroy_cusolver(cusolverDnHandle_t handle) { libraries().cusolverDnDestroy(handle); }

} // namespace tileinv::cuda
