/* The C API. docs/api.md is its manual. */
#ifndef TILEINV_H
#define TILEINV_H

/* NOLINTBEGIN: this is C */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Every function returns one of these. They are the command's exit statuses. */
enum {
    TILEINV_OK = 0,
    TILEINV_INTERNAL = 1,
    TILEINV_BAD_INPUT = 2,
    TILEINV_SINGULAR = 3,
    TILEINV_NO_RESOURCES = 4,
    TILEINV_STOPPED = 75
};

enum { TILEINV_FLOAT32, TILEINV_FLOAT64, TILEINV_COMPLEX64, TILEINV_COMPLEX128 };
enum { TILEINV_COLUMN_MAJOR, TILEINV_ROW_MAJOR };
enum { TILEINV_AUTO, TILEINV_GENERAL, TILEINV_POSITIVE_DEFINITE };
enum { TILEINV_WHOLE, TILEINV_UPPER, TILEINV_LOWER };
enum { TILEINV_NO_GPUS = -1 };

/* All zeros, like a null pointer, means the defaults. */
typedef struct tileinv_options {
    int64_t gpu_memory;  /* bytes */
    int64_t host_memory; /* bytes */
    int64_t tile_width;
    int32_t gpus; /* a number, or TILEINV_NO_GPUS */
    int32_t cpus;
    int32_t structure;
    int32_t triangle;
    int32_t single_precision;
    int32_t force;
    int32_t checkpoint;
    int32_t overwrite;
    double shift;
    const double* shift_vector; /* n more numbers for the diagonal; not for files */
    const char* scratch;
} tileinv_options;

typedef struct tileinv_report {
    double residual;
    double condition;
    double log_abs_determinant;
    double determinant_sign[2]; /* real and imaginary parts */
    double seconds;
    int32_t structure;
    int32_t passed;
    int32_t gpus;
} tileinv_report;

/* `options` and `report` may be null. `ld` is a leading dimension. */

int tileinv_invert(int type, int layout, int64_t n, void* a, int64_t lda, const tileinv_options* options,
                   tileinv_report* report);
int tileinv_invert_batch(int type, int layout, int64_t n, void* a, int64_t lda, int64_t count, int64_t stride,
                         const tileinv_options* options, tileinv_report* report);
/* Overwrites the n x columns matrix B with the solution of A X = B. */
int tileinv_solve(int type, int layout, int64_t n, int64_t columns, const void* a, int64_t lda, void* b,
                  int64_t ldb, const tileinv_options* options, tileinv_report* report);
/* C = A B, where A is m x k and B is k x n. */
int tileinv_multiply(int type, int layout, int64_t m, int64_t n, int64_t k, const void* a, int64_t lda,
                     const void* b, int64_t ldb, void* c, int64_t ldc, const tileinv_options* options,
                     tileinv_report* report);
int tileinv_invert_file(const char* a, const char* x, const tileinv_options* options, tileinv_report* report);

/* Between these two calls the workers stay started. */
int tileinv_start(const tileinv_options* options);
int tileinv_stop(void);

/* The error of this thread's last call, or its warnings, or "". Valid until the thread's next call. */
const char* tileinv_message(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND */
#endif
