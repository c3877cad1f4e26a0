#include <tileinv/tileinv.h>
#include <tileinv/tileinv.hpp>

#include "tiles/matrix.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

thread_local std::string message; // NOLINT(*-non-const-global-variables): as errno is

template <class Enum>
Enum one_of(int value, int count, const char* what) {
    if (value < 0 || value >= count) {
        fail<InputError>("{} is not a valid {}", value, what);
    }
    return static_cast<Enum>(value);
}

template <class T>
std::optional<T> unless_zero(T value) {
    return value != 0 ? std::optional(value) : std::nullopt;
}

static_assert(sizeof(tileinv_options) == 512 && sizeof(tileinv_report) == 256,
              "compiled programs rely on these");

/// For a field that counts from 1, since 0 means the default.
template <class Enum>
std::optional<Enum> chosen(int value, int count, const char* what) {
    return value == 0 ? std::nullopt
                      : std::optional(static_cast<Enum>(one_of<int>(value, count + 1, what) - 1));
}

std::vector<Complex> shift_from(const tileinv_options& own, Index n) {
    const Complex uniform(own.shift, own.shift_imaginary);
    if (own.shift_vector == nullptr) {
        return std::vector(uniform != 0.0 ? 1 : 0, uniform);
    }
    require_size(n);
    std::vector<Complex> shift(n, uniform);
    for (Index i = 0; i < n; ++i) {
        shift[i] += own.complex_shift_vector != 0
                        ? Complex(own.shift_vector[2 * i], own.shift_vector[2 * i + 1])
                        : own.shift_vector[i];
    }
    return shift;
}

Options options_from(const tileinv_options* given, Index n) {
    const tileinv_options own = given != nullptr ? *given : tileinv_options{};
    if (own.gpu_memory < 0 || own.host_memory < 0 || (own.shift_vector != nullptr && n == 0)) {
        fail<InputError>(
            "a memory budget is negative, or shift_vector is set for a call that does not take it");
    }
    if (own.reserved_flag != 0 || std::ranges::count(own.reserved, 0) != std::ssize(own.reserved)) {
        fail<InputError>("the options were not zeroed first, or set a field of a later tileinv");
    }
    Options options;
    options.gpu_memory = unless_zero(own.gpu_memory);
    options.host_memory = unless_zero(own.host_memory);
    options.tile_width = unless_zero(own.tile_width);
    options.gpus = own.gpus == TILEINV_NO_GPUS ? 0 : unless_zero(own.gpus);
    options.cpus = unless_zero(own.cpus);
    options.structure = one_of<Structure>(own.structure, 3, "structure");
    if (own.triangle != TILEINV_WHOLE) {
        options.triangle =
            one_of<int>(own.triangle, 3, "triangle") == TILEINV_UPPER ? Triangle::upper : Triangle::lower;
    }
    options.precision = own.single_precision != 0 ? Precision::single_precision : Precision::double_precision;
    options.force = own.force != 0;
    options.checkpoint = own.checkpoint != 0;
    options.overwrite = own.overwrite != 0;
    options.scratch = own.scratch != nullptr ? own.scratch : "";
    options.trace = own.trace != nullptr ? own.trace : "";
    options.shift = shift_from(own, n);
    options.cpu_share =
        own.cpu_share == static_cast<double>(TILEINV_NO_CPU_SHARE) ? 0 : unless_zero(own.cpu_share);
    options.gemm = one_of<Gemm>(own.gemm, 3, "gemm");
    options.output_type = chosen<Scalar>(own.output_type, 4, "output_type");
    options.file_layout = chosen<Layout>(own.file_layout, 2, "file_layout");
    options.complex_axis = own.complex_axis != 0;
    options.compress = own.compress != 0;
    options.unwritten_zeros = own.unwritten_zeros != 0;
    if (own.progress != nullptr) {
        options.progress = [call = own.progress, context = own.context](const Progress& progress) {
            return call(progress.phase, progress.fraction, progress.seconds_left, context) != 0;
        };
    }
    if (own.notice != nullptr) {
        options.notice = [call = own.notice, context = own.context](const std::string& text) {
            call(text.c_str(), context);
        };
    }
    return options;
}

template <class Data>
BasicView<Data> view(int type, int layout, Index rows, Index columns, Data* data, Index leading_dimension) {
    BasicView<Data> made(static_cast<double*>(nullptr), rows, columns, leading_dimension,
                         one_of<Layout>(layout, 2, "layout"));
    made.data = data;
    made.type = one_of<Scalar>(type, 4, "type");
    return made;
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
        return invert(view(type, layout, n, n, a, lda), view(type, layout, n, n, x, ldx),
                      options_from(options, n));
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
        const MatrixView right = view(type, layout, n, columns, b, ldb);
        return solve(view(type, layout, n, n, a, lda), right, right, options_from(options, n));
    });
}

int tileinv_multiply(int type, int layout, int64_t m, int64_t n, int64_t k, const void* a, int64_t lda,
                     const void* b, int64_t ldb, void* c, int64_t ldc, const tileinv_options* options,
                     tileinv_report* report) {
    return guarded(report, [&] {
        return multiply(view(type, layout, m, k, a, lda), view(type, layout, k, n, b, ldb),
                        view(type, layout, m, n, c, ldc), options_from(options, 0));
    });
}

int tileinv_invert_file(const char* a, const char* x, const tileinv_options* options,
                        tileinv_report* report) {
    return guarded(report, [&] {
        return invert_file(a != nullptr ? a : "", x != nullptr ? x : "", options_from(options, 0));
    });
}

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
