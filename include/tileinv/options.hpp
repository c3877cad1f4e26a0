#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tileinv {

enum class Scalar { float32, float64, complex64, complex128 };
enum class Layout { column_major, row_major };
enum class Structure { automatic, general, positive_definite, symmetric };
enum class Triangle { upper, lower };
enum class Precision { double_precision, single_precision };

/// How a GPU multiplies: with cuBLAS's floating-point gemm, or by exact products on INT8 tensor cores.
enum class Gemm { automatic, native, int8 };

/// A family of test matrices. docs/command.md defines them.
enum class Kind { uniform, positive_definite, covariance, economy, interpolation, scattering, diffusion };

/// What a job computes.
enum class Operation { invert, solve, multiply, verify, factor, logdet, cholesky };

/// Some rows or columns, counting from 0, in the order given.
struct IndexSet {
    std::vector<std::int64_t> indices;
    /// Of the mask that they came from, which must have an entry for each row.
    std::optional<std::int64_t> mask_length;

    IndexSet(std::vector<std::int64_t> indices) : indices(std::move(indices)) {}
    IndexSet(std::initializer_list<std::int64_t> indices) : indices(indices) {}
    IndexSet(const std::vector<bool>& mask) : mask_length(static_cast<std::int64_t>(mask.size())) {
        for (std::size_t index = 0; index < mask.size(); ++index) {
            if (mask[index]) {
                indices.push_back(static_cast<std::int64_t>(index));
            }
        }
    }
};

struct Progress {
    const char* phase;   ///< such as "read", "scan", "compute" or "finish"
    double fraction;     ///< of this phase
    double seconds_left; ///< in this phase; negative while unknown
};

/// The job that `plan` is asked about, beside its options.
struct PlanRequest {
    Operation operation = Operation::invert;
    std::int64_t columns = 100; ///< of B, for solve and multiply
    int ranks = 1;              ///< nodes like this one
    bool in_memory =
        false; ///< a matrix that is given by its size is in the caller's memory, and not in a file
};

/// docs/command.md describes each option.
struct Options {
    std::optional<std::uint64_t> gpu_memory;  ///< bytes on each GPU
    std::optional<std::uint64_t> host_memory; ///< bytes on each node, the caller's own arrays aside
    std::optional<int> gpus;
    std::optional<int> cpus;
    std::optional<double> cpu_share; ///< of the columns, when GPUs work too
    std::optional<std::int64_t> tile_width;
    Gemm gemm = Gemm::automatic;

    std::string scratch;
    bool checkpoint = false;

    Structure structure = Structure::automatic;
    std::optional<Triangle> triangle;
    /// Added to the diagonal: one number for all of it, or one for each entry.
    std::vector<std::complex<double>> shift;
    Precision precision = Precision::double_precision;
    bool force = false;

    std::optional<Scalar> output_type; ///< of a file
    std::optional<Layout> file_layout;
    bool complex_axis = false;
    bool overwrite = false;
    bool compress = false;

    std::string trace;
    /// Called on the calling thread, about ten times a second. Return false to cancel.
    std::function<bool(const Progress&)> progress;
    /// Called on the calling thread with each of the report's notices, as it arises.
    std::function<void(const std::string&)> notice;

    /// Whole rows or columns that an input's writer never stored are meant as zeros.
    bool unwritten_zeros = false;

    /// A job works on scale A(subset, subset) + shift.
    double scale = 1;
    std::optional<IndexSet> subset;
    /// `invert` gives only this part of the inverse.
    bool diagonal = false;
    std::optional<IndexSet> only_rows;
    std::optional<IndexSet> only_columns;
    /// A call that only reads A's array may work in it instead of in a copy, and leave any values there.
    bool overwrite_a = false;

    /// An input that is in no known format is bare binary values of this type.
    std::optional<Scalar> raw_type;
    /// The result is added to an HDF5 file that exists, under a name that is free there.
    bool append = false;

    /// The cudaStream_t whose work a call waits for before it touches arrays on a GPU. Without one it waits
    /// for all of that GPU's streams.
    std::optional<void*> stream;
};

} // namespace tileinv
