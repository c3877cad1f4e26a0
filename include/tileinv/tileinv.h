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
enum { TILEINV_AUTO, TILEINV_GENERAL, TILEINV_POSITIVE_DEFINITE, TILEINV_SYMMETRIC };
enum { TILEINV_WHOLE, TILEINV_UPPER, TILEINV_LOWER };
enum { TILEINV_NO_GPUS = -1, TILEINV_NO_CPU_SHARE = -1 };
enum { TILEINV_GEMM_NATIVE = 1, TILEINV_GEMM_INT8 };
enum {
    TILEINV_OUTPUT_FLOAT32 = 1,
    TILEINV_OUTPUT_FLOAT64,
    TILEINV_OUTPUT_COMPLEX64,
    TILEINV_OUTPUT_COMPLEX128
};
enum { TILEINV_FILE_COLUMN_MAJOR = 1, TILEINV_FILE_ROW_MAJOR };

/* Both structs keep their sizes: later fields come out of `reserved`, so compiled programs go on working. */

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
    double shift_imaginary;
    const double* shift_vector; /* n more numbers for the diagonal; not for files */
    const char* scratch;
    const char* trace;
    double cpu_share;             /* a share, or TILEINV_NO_CPU_SHARE */
    int32_t complex_shift_vector; /* whether it holds n pairs of real and imaginary parts */
    int32_t gemm;
    int32_t output_type;
    int32_t file_layout;
    int32_t complex_axis;
    int32_t compress;
    int32_t unwritten_zeros;
    int32_t reserved_flag;
    /* Both are called on the calling thread, with `context`. `progress` returns 0 to cancel. */
    int (*progress)(const char* phase, double fraction, double seconds_left, void* context);
    void (*notice)(const char* text, void* context);
    void* context;
    double scale; /* of A, ahead of the shift */
    /* Each set is a pointer to indices, which count from 0, and their number. A null pointer means all. */
    const int64_t* subset;
    int64_t subset_count;
    const int64_t* only_rows;
    int64_t only_rows_count;
    const int64_t* only_columns;
    int64_t only_columns_count;
    int32_t diagonal;
    int32_t overwrite_a;
    int32_t raw_type; /* as output_type */
    int32_t append;
    void* stream;         /* the cudaStream_t that made arrays on a GPU; null waits for all of its streams */
    int64_t reserved[34]; /* zeros */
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
    int32_t reserved_flag;
    double error;
    int64_t reserved[23];
} tileinv_report;

/* `options` and `report` may be null. `ld` is a leading dimension. */

int tileinv_invert(int type, int layout, int64_t n, void* a, int64_t lda, const tileinv_options* options,
                   tileinv_report* report);
/* Writes the inverse to X, or the part of it that the options ask for. A diagonal is n consecutive entries.
 */
int tileinv_invert_into(int type, int layout, int64_t n, const void* a, int64_t lda, void* x, int64_t ldx,
                        const tileinv_options* options, tileinv_report* report);
int tileinv_invert_batch(int type, int layout, int64_t n, void* a, int64_t lda, int64_t count, int64_t stride,
                         const tileinv_options* options, tileinv_report* report);
/* Overwrites the n x columns matrix B with the solution of A X = B. */
int tileinv_solve(int type, int layout, int64_t n, int64_t columns, const void* a, int64_t lda, void* b,
                  int64_t ldb, const tileinv_options* options, tileinv_report* report);
/* Likewise for each matrix of a stack. */
int tileinv_solve_batch(int type, int layout, int64_t n, int64_t columns, const void* a, int64_t lda, void* b,
                        int64_t ldb, int64_t count, int64_t stride_a, int64_t stride_b,
                        const tileinv_options* options, tileinv_report* report);
/* The report has the determinant. */
int tileinv_logdet(int type, int layout, int64_t n, const void* a, int64_t lda,
                   const tileinv_options* options, tileinv_report* report);
/* The lower triangular L with L L^H = A. L may be A. */
int tileinv_cholesky(int type, int layout, int64_t n, const void* a, int64_t lda, void* l, int64_t ldl,
                     const tileinv_options* options, tileinv_report* report);
/* C = A B, where A is m x k and B is k x n. */
int tileinv_multiply(int type, int layout, int64_t m, int64_t n, int64_t k, const void* a, int64_t lda,
                     const void* b, int64_t ldb, void* c, int64_t ldc, const tileinv_options* options,
                     tileinv_report* report);
int tileinv_invert_file(const char* a, const char* x, const tileinv_options* options, tileinv_report* report);

int tileinv_solve_file(const char* a, const char* b, const char* x, const tileinv_options* options,
                       tileinv_report* report);
int tileinv_factor_file(const char* a, const char* factors, const tileinv_options* options,
                        tileinv_report* report);
int tileinv_logdet_file(const char* a, const tileinv_options* options, tileinv_report* report);
int tileinv_cholesky_file(const char* a, const char* l, const tileinv_options* options,
                          tileinv_report* report);

/* A factored matrix, which answers without A. Threads may use one at once. */
typedef struct tileinv_factors tileinv_factors;

/* These two set *factors, to null if they fail. The report has the determinant. */
int tileinv_factor(int type, int layout, int64_t n, const void* a, int64_t lda, tileinv_factors** factors,
                   const tileinv_options* options, tileinv_report* report);
int tileinv_factors_load(const char* file, tileinv_factors** factors, const tileinv_options* options,
                         tileinv_report* report);
/* The matrix's rows, or 0 for null. */
int64_t tileinv_factors_size(const tileinv_factors* factors);
/* As tileinv_solve and tileinv_invert_into. `type` and `layout` are those of B or X. */
int tileinv_factors_solve(const tileinv_factors* factors, int type, int layout, int64_t columns, void* b,
                          int64_t ldb, const tileinv_options* options, tileinv_report* report);
int tileinv_factors_invert(const tileinv_factors* factors, int type, int layout, void* x, int64_t ldx,
                           const tileinv_options* options, tileinv_report* report);
int tileinv_factors_save(const tileinv_factors* factors, const char* file, const tileinv_options* options);
void tileinv_factors_free(tileinv_factors* factors);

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
