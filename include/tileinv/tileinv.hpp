// The C++ API. docs/api.md is its manual.
#pragma once

#include <tileinv/errors.hpp>
#include <tileinv/options.hpp>
#include <tileinv/report.hpp>
#include <tileinv/views.hpp>

#include <memory>

#pragma GCC visibility push(default)
namespace tileinv {

struct KeptFactors;

namespace detail {
Report invert_rows(Scalar type, const std::vector<const void*>& input, const std::vector<void*>& output,
                   const Options& options);
Report invert_columns(Scalar type, std::int64_t n, const SupplyColumns<void>& supply,
                      const ReceiveColumn<void>& receive, const Options& options);

template <class T>
SupplyColumns<void> untyped(const SupplyColumns<T>& supply) {
    return [&](std::int64_t first, std::int64_t count, void* block, std::int64_t leading_dimension) {
        supply(first, count, static_cast<T*>(block), leading_dimension);
    };
}

template <class T>
ReceiveColumn<void> untyped(const ReceiveColumn<T>& receive) {
    return [&](std::int64_t column, const void* values) { receive(column, static_cast<const T*>(values)); };
}
} // namespace detail

/// While one exists, the workers and the GPUs' libraries stay started between calls. It is idle meanwhile.
class Runtime {
public:
    /// Starts what a large job with these options would use.
    explicit Runtime(const Options& options = {});

private:
    std::shared_ptr<void> engine_;
};

/// Inverts in place. A failure leaves an array of up to 1 GiB as it was, and an InputError leaves any.
Report invert(const MatrixView& matrix, const Options& options = {});
/// `inverse` has the size of the part that the options ask for, and must not overlap `matrix`. After a
/// failure it is unspecified.
Report invert(const ConstMatrixView& matrix, const MatrixView& inverse, const Options& options = {});

/// `inverse` may be `matrix`. Both are unchanged after a failure.
template <class T>
Report invert(const std::vector<std::vector<T>>& matrix, std::vector<std::vector<T>>& inverse,
              const Options& options = {}) {
    const std::size_t n = matrix.size();
    std::vector<const void*> input;
    for (const auto& row : matrix) {
        if (row.size() != n) {
            throw InputError("the matrix is not square: it has " + std::to_string(n) + " rows, and row " +
                             std::to_string(input.size()) + " has " + std::to_string(row.size()) +
                             " entries");
        }
        input.push_back(row.data());
    }
    const bool same = &matrix == &inverse;
    std::vector<std::vector<T>> fresh(same ? 0 : n, std::vector<T>(n));
    std::vector<void*> output;
    for (auto& row : same ? inverse : fresh) {
        output.push_back(row.data());
    }
    Report report = detail::invert_rows(scalar_of<T>(), input, output, options);
    if (!same) {
        inverse.swap(fresh);
    }
    return report;
}

/// Inverts a matrix that never exists whole. Columns arrive out of order and before the verdict:
/// discard them if the call throws. The callbacks run on any thread, each one call at a time.
template <class T>
Report invert(std::int64_t n, const SupplyColumns<T>& supply, const ReceiveColumn<T>& receive,
              const Options& options = {}) {
    return detail::invert_columns(scalar_of<T>(), n, detail::untyped(supply), detail::untyped(receive),
                                  options);
}

/// Inverts `count` matrices in place; each starts `stride` entries after the one before.
/// Members that fail are named in the error and left unchanged; the others are inverted.
Report invert_batch(const MatrixView& first, std::int64_t count, std::int64_t stride,
                    const Options& options = {});

/// Solves A X = B. `x` may be `b`, and is written only if it passes its check.
Report solve(const ConstMatrixView& a, const ConstMatrixView& b, const MatrixView& x,
             const Options& options = {});

/// Solves with each matrix of a stack, and overwrites its B. Members that fail are named in the error and
/// left unchanged.
Report solve_batch(const ConstMatrixView& first_a, std::int64_t count, std::int64_t stride_a,
                   const MatrixView& first_b, std::int64_t stride_b, const Options& options = {});

/// The report has the determinant.
Report logdet(const ConstMatrixView& a, const Options& options = {});
/// The lower triangular L with L Lᴴ = A. `l` may be `a`, and is written only if it passes its check.
Report cholesky(const ConstMatrixView& a, const MatrixView& l, const Options& options = {});

/// A factored matrix, which answers without A and checks each answer. Copies share it, and threads may use it
/// at once.
class Factorization {
public:
    /// Of factoring it, with the matrix's size and determinant.
    const Report& report() const;
    /// As the functions of the same names.
    Report solve(const ConstMatrixView& b, const MatrixView& x, const Options& options = {}) const;
    Report invert(const MatrixView& inverse, const Options& options = {}) const;
    Report cholesky(const MatrixView& l, const Options& options = {}) const;
    void save(const std::string& file, const Options& options = {}) const;

private:
    explicit Factorization(std::shared_ptr<const KeptFactors> kept) : kept_(std::move(kept)) {}
    friend Factorization factor(const ConstMatrixView& a, const Options& options);
    friend Factorization load_factorization(const std::string& file, const Options& options);

    std::shared_ptr<const KeptFactors> kept_;
};

/// With Options::overwrite_a the factors may lie in A's array, which must then stay as it is while they live.
Factorization factor(const ConstMatrixView& a, const Options& options = {});
/// Factors beyond the host budget stay in their file.
Factorization load_factorization(const std::string& file, const Options& options = {});

/// C = A B. `c` must not overlap `a` or `b`.
Report multiply(const ConstMatrixView& a, const ConstMatrixView& b, const MatrixView& c,
                const Options& options = {});

// A matrix in a file is named "FILE" or "FILE:/DATASET". Kept factors may stand for `a` in inverting,
// solving, `logdet_file` and `cholesky_file`.
Report invert_file(const std::string& a, const std::string& x, const Options& options = {});
Report solve_file(const std::string& a, const std::string& b, const std::string& x,
                  const Options& options = {});
Report multiply_file(const std::string& a, const std::string& b, const std::string& c,
                     const Options& options = {});
Report factor_file(const std::string& a, const std::string& factors, const Options& options = {});
Report logdet_file(const std::string& a, const Options& options = {});
Report cholesky_file(const std::string& a, const std::string& l, const Options& options = {});
/// Checks that `x` is the inverse of `a`, and throws SingularError if it is not.
Report verify_file(const std::string& a, const std::string& x, const Options& options = {});
/// Reads a vector, as Options::shift takes it.
std::vector<std::complex<double>> read_vector(const std::string& name, const Options& options = {});

/// Reads a list such as "7,0:100,250", or a file that holds a vector of indices or of booleans.
IndexSet read_index_set(const std::string& text, const Options& options = {});

/// Fills with a test matrix.
void generate(const MatrixView& matrix, Kind kind, std::uint64_t seed, const Options& options = {});
void generate_file(const std::string& a, std::int64_t n, Kind kind, std::uint64_t seed,
                   const Options& options = {});
/// Fills with independent entries in (-0.5, 0.5), made positive definite if that is the `kind`.
void generate(const MatrixView& matrix, Structure kind, std::uint64_t seed, const Options& options = {});
void generate_file(const std::string& a, std::int64_t n, Structure kind, std::uint64_t seed,
                   const Options& options = {});

/// What inverting a file would need on `ranks` nodes like this one.
Forecast plan(std::int64_t n, Scalar type, const Options& options = {}, int ranks = 1);
Forecast plan_file(const std::string& a, const Options& options = {}, int ranks = 1);
/// Likewise for any operation.
Forecast plan(std::int64_t n, Scalar type, const Options& options, const PlanRequest& request);
Forecast plan_file(const std::string& a, const Options& options, const PlanRequest& request);

} // namespace tileinv
#pragma GCC visibility pop
