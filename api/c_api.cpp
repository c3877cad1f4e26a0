#include <tileinv/tileinv.h>
#include <tileinv/tileinv.hpp>

#include "algorithms/operations.hpp"
#include "api/c_options.hpp"

struct tileinv_factors {
    tileinv::Factorization kept;
};

namespace tileinv {

namespace {

thread_local std::string message; // NOLINT(*-non-const-global-variables): as errno is

template <class Data>
BasicView<Data> view(int type, int layout, Index rows, Index columns, Data* data, Index leading_dimension) {
    BasicView<Data> made(static_cast<double*>(nullptr), rows, columns, leading_dimension,
                         one_of<Layout>(layout, 2, "layout"));
    made.data = data;
    made.type = one_of<Scalar>(type, 4, "type");
    return made;
}

/// The array for the part that the options ask for of an inverse of order n.
MatrixView inverse_view(int type, int layout, Index n, void* x, Index leading_dimension,
                        const Options& options) {
    const auto [rows, columns] = inverse_size(options, n);
    return options.diagonal ? view(type, TILEINV_COLUMN_MAJOR, n, 1, x, n)
                            : view(type, layout, rows, columns, x, leading_dimension);
}

/// Of the matrix that the options make of A.
Index order_for(const Options& options, Index n) {
    require_size(n);
    return order_of(options, n);
}

std::string text_of(const char* name) { return name != nullptr ? name : ""; }

const Factorization& kept_in(const tileinv_factors* factors) {
    if (factors == nullptr) {
        fail<InputError>("there are no factors: they were never made, or were freed");
    }
    return factors->kept;
}

template <class Make>
Report make_factors(tileinv_factors** factors, const Make& make) {
    if (factors == nullptr) {
        fail<InputError>("the pointer for the factors is null");
    }
    *factors = nullptr;
    *factors = new tileinv_factors{make()};
    return (*factors)->kept.report();
}

template <class Call>
int guarded(tileinv_report* into, const Call& call) noexcept {
    try {
        const Report report = call();
        message = fmt::format("{}", fmt::join(report.warnings, "\n"));
        if (into != nullptr) {
            *into = {report.residual,
                     report.condition,
                     report.log_abs_determinant,
                     {report.determinant_sign.real(), report.determinant_sign.imag()},
                     report.seconds.total,
                     static_cast<int>(report.structure),
                     report.passed ? 1 : 0,
                     report.gpus,
                     0,
                     report.error};
        }
        return TILEINV_OK;
    } catch (...) {
        const Error error = current_error();
        message = error.what();
        return static_cast<int>(error.status());
    }
}

/// Replaces the Runtime that C programs keep. It is never destroyed at exit, when CUDA may be gone.
void keep(std::unique_ptr<Runtime> runtime) {
    static std::mutex mutex;
    static Runtime* kept = nullptr;
    const std::lock_guard lock(mutex);
    const std::unique_ptr<Runtime> old(std::exchange(kept, runtime.release()));
}

} // namespace

} // namespace tileinv

using namespace tileinv; // NOLINT(*-using-namespace): the C functions are outside it

int tileinv_invert(int type, int layout, int64_t n, void* a, int64_t lda, const tileinv_options* options,
                   tileinv_report* report) {
    return guarded(report,
                   [&] { return invert(view(type, layout, n, n, a, lda), options_from(options, n)); });
}

int tileinv_invert_into(int type, int layout, int64_t n, const void* a, int64_t lda, void* x, int64_t ldx,
                        const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        const Options own = options_from(options, n);
        return invert(view(type, layout, n, n, a, lda),
                      inverse_view(type, layout, order_for(own, n), x, ldx, own), own);
    });
}

int tileinv_invert_batch(int type, int layout, int64_t n, void* a, int64_t lda, int64_t count, int64_t stride,
                         const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        return invert_batch(view(type, layout, n, n, a, lda), count, stride, options_from(options, n));
    });
}

int tileinv_solve(int type, int layout, int64_t n, int64_t columns, const void* a, int64_t lda, void* b,
                  int64_t ldb, const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        const Options own = options_from(options, n);
        const MatrixView right = view(type, layout, order_for(own, n), columns, b, ldb);
        return solve(view(type, layout, n, n, a, lda), right, right, own);
    });
}

int tileinv_solve_batch(int type, int layout, int64_t n, int64_t columns, const void* a, int64_t lda, void* b,
                        int64_t ldb, int64_t count, int64_t stride_a, int64_t stride_b,
                        const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        return solve_batch(view(type, layout, n, n, a, lda), count, stride_a,
                           view(type, layout, n, columns, b, ldb), stride_b, options_from(options, n));
    });
}

int tileinv_logdet(int type, int layout, int64_t n, const void* a, int64_t lda,
                   const tileinv_options* options, tileinv_report* report) {
    return guarded(report,
                   [&] { return logdet(view(type, layout, n, n, a, lda), options_from(options, n)); });
}

int tileinv_cholesky(int type, int layout, int64_t n, const void* a, int64_t lda, void* l, int64_t ldl,
                     const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        const Options own = options_from(options, n);
        const Index order = order_for(own, n);
        return cholesky(view(type, layout, n, n, a, lda), view(type, layout, order, order, l, ldl), own);
    });
}

int tileinv_multiply(int type, int layout, int64_t m, int64_t n, int64_t k, const void* a, int64_t lda,
                     const void* b, int64_t ldb, void* c, int64_t ldc, const tileinv_options* options,
                     tileinv_report* report) {
    return guarded(report, [&] {
        const Options own = options_from(options, m);
        return multiply(view(type, layout, m, k, a, lda), view(type, layout, order_for(own, k), n, b, ldb),
                        view(type, layout, order_for(own, m), n, c, ldc), own);
    });
}

int tileinv_invert_file(const char* a, const char* x, const tileinv_options* options,
                        tileinv_report* report) {
    return guarded(report, [&] { return invert_file(text_of(a), text_of(x), options_from(options, 0)); });
}

int tileinv_solve_file(const char* a, const char* b, const char* x, const tileinv_options* options,
                       tileinv_report* report) {
    return guarded(report,
                   [&] { return solve_file(text_of(a), text_of(b), text_of(x), options_from(options, 0)); });
}

int tileinv_factor_file(const char* a, const char* factors, const tileinv_options* options,
                        tileinv_report* report) {
    return guarded(report,
                   [&] { return factor_file(text_of(a), text_of(factors), options_from(options, 0)); });
}

int tileinv_logdet_file(const char* a, const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] { return logdet_file(text_of(a), options_from(options, 0)); });
}

int tileinv_cholesky_file(const char* a, const char* l, const tileinv_options* options,
                          tileinv_report* report) {
    return guarded(report, [&] { return cholesky_file(text_of(a), text_of(l), options_from(options, 0)); });
}

int tileinv_factor(int type, int layout, int64_t n, const void* a, int64_t lda, tileinv_factors** factors,
                   const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        return make_factors(
            factors, [&] { return factor(view(type, layout, n, n, a, lda), options_from(options, n)); });
    });
}

int tileinv_factors_load(const char* file, tileinv_factors** factors, const tileinv_options* options,
                         tileinv_report* report) {
    return guarded(report, [&] {
        return make_factors(factors,
                            [&] { return load_factorization(text_of(file), options_from(options, 0)); });
    });
}

int64_t tileinv_factors_size(const tileinv_factors* factors) {
    return factors != nullptr ? factors->kept.report().n : 0;
}

int tileinv_factors_solve(const tileinv_factors* factors, int type, int layout, int64_t columns, void* b,
                          int64_t ldb, const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        const Index n = kept_in(factors).report().n;
        const MatrixView right = view(type, layout, n, columns, b, ldb);
        return factors->kept.solve(right, right, options_from(options, n));
    });
}

int tileinv_factors_invert(const tileinv_factors* factors, int type, int layout, void* x, int64_t ldx,
                           const tileinv_options* options, tileinv_report* report) {
    return guarded(report, [&] {
        const Index n = kept_in(factors).report().n;
        const Options own = options_from(options, n);
        return factors->kept.invert(inverse_view(type, layout, n, x, ldx, own), own);
    });
}

int tileinv_factors_save(const tileinv_factors* factors, const char* file, const tileinv_options* options) {
    return guarded(nullptr, [&] {
        kept_in(factors).save(text_of(file), options_from(options, tileinv_factors_size(factors)));
        return Report{};
    });
}

void tileinv_factors_free(tileinv_factors* factors) { delete factors; }

int tileinv_start(const tileinv_options* options) {
    return guarded(nullptr, [&] {
        keep(std::make_unique<Runtime>(options_from(options, 0)));
        return Report{};
    });
}

int tileinv_stop() {
    return guarded(nullptr, [] {
        keep(nullptr);
        return Report{};
    });
}

const char* tileinv_message() { return message.c_str(); }
