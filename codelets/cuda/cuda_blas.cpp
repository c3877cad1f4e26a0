#include "codelets/cuda/cuda_blas.hpp"

#include "codelets/blocked.hpp"
#include "codelets/cuda/int8_gemm.hpp"
#include "codelets/cuda/kernels.hpp"
#include "tiles/text.hpp"

#include <numeric>
#include <unordered_map>

namespace tileinv::cuda {

namespace {

template <class T>
Native<T>* pointer(Block block) {
    return block.column<Native<T>>(0);
}

template <class T>
Native<T> native(double value) {
    if constexpr (is_complex_v<T>) {
        return {static_cast<Real<T>>(value), 0};
    } else {
        return static_cast<T>(value);
    }
}

cudaDataType data_type(Scalar type) {
    return std::array{CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}.at(static_cast<std::size_t>(type));
}

cublasOperation_t cublas_op(Op op, Scalar type) {
    if (op == Op::none) {
        return CUBLAS_OP_N;
    }
    return op == Op::adjoint && is_complex(type) ? CUBLAS_OP_C : CUBLAS_OP_T;
}

cublasFillMode_t fill_mode(Triangular t) {
    return t.part == Part::upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}

cublasDiagType_t diagonal_kind(Triangular t) {
    return t.part == Part::strictly_lower ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
}

/// Calls trsm, or trmm with its `output`.
template <class T, class Routine, class... Output>
void triangular(Routine call, cublasHandle_t handle, double alpha, Side side, Triangular t, Block b,
                Output... output) {
    const Native<T> factor = native<T>(alpha);
    check(call(handle, side == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, fill_mode(t),
               cublas_op(t.op, b.type), diagonal_kind(t), b.rows, b.columns, &factor, pointer<T>(t.block),
               t.block.stride, pointer<T>(b), b.stride, output...),
          "apply a triangle");
}

/// Dimensions that are multiples of this keep cuBLAS on its aligned kernels, which are 40% faster.
constexpr Index aligned_rows = 16;
/// Up to this many right-hand sides, cuBLAS's trsm mostly waits.
constexpr Index few_columns = 256;

} // namespace

/// cuSOLVER's results and workspace, in the spare memory.
struct CudaBlas::SolverMemory {
    Block results; ///< the status, then the pivots
    std::byte* device;
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    std::vector<std::byte> host;

    SolverMemory(const Stream& stream, Index pivots)
        : results(Block::packed(stream.spare(), 1 + pivots, 1, Scalar::float64)),
          device(stream.spare() + round_up(results.bytes(), StreamSetup::alignment)) {}

    void reserve(const Stream& stream) {
        if (device + device_bytes > stream.spare() + stream.setup().spare_bytes()) {
            fail<ResourceError>("this cuSOLVER needs an unexpected workspace of {}: use a wider --tile-width",
                                format_bytes(static_cast<Index>(device_bytes)));
        }
        host.resize(host_bytes);
    }
};

cusolverDnHandle_t CudaBlas::solver() {
    if (!solver_) {
        cusolverDnHandle_t handle = nullptr;
        check(lib_.cusolverDnCreate(&handle), "start");
        solver_.reset(handle);
        check(lib_.cusolverDnSetStream(handle, stream_), "take a stream");
    }
    return solver_.get();
}

Block CudaBlas::spare(Index rows, Scalar type) const {
    const Index stride = round_up(rows, aligned_rows);
    return {stream_.spare(), rows, stream_.setup().spare_bytes() / size_of(type) / stride, stride, type};
}

Block CudaBlas::workspace(Index rows, Index columns, Scalar type) {
    return {stream_.workspace(), rows, columns, round_up(rows, aligned_rows), type};
}

void CudaBlas::multiply_natively(const Product& product) {
    const Block a = product.a;
    const Block c = product.c;
    const cublasOperation_t op_a = cublas_op(product.op_a, c.type);
    dispatch(c.type, [&]<class T>(T) {
        if (product.is_hermitian()) {
            const auto alpha = static_cast<Real<T>>(product.alpha);
            const auto beta = static_cast<Real<T>>(product.beta);
            check(routine<T>(lib_.cublasSsyrk_64, lib_.cublasDsyrk_64, lib_.cublasCherk_64,
                             lib_.cublasZherk_64)(stream_.cublas(), CUBLAS_FILL_MODE_LOWER, op_a, c.rows,
                                                  product.shape().depth, &alpha, pointer<T>(a), a.stride,
                                                  &beta, pointer<T>(c), c.stride),
                  "update a triangle");
            return;
        }
        const Native<T> alpha = native<T>(product.alpha);
        const Native<T> beta = native<T>(product.beta);
        if (product.part == Part::lower) {
            check(routine<T>(lib_.cublasSsyrk_64, lib_.cublasDsyrk_64, lib_.cublasCsyrk_64,
                             lib_.cublasZsyrk_64)(stream_.cublas(), CUBLAS_FILL_MODE_LOWER, op_a, c.rows,
                                                  product.shape().depth, &alpha, pointer<T>(a), a.stride,
                                                  &beta, pointer<T>(c), c.stride),
                  "update a triangle");
            return;
        }
        check(routine<T>(lib_.cublasSgemm_64, lib_.cublasDgemm_64, lib_.cublasCgemm_64, lib_.cublasZgemm_64)(
                  stream_.cublas(), op_a, cublas_op(product.op_b, c.type), c.rows, c.columns,
                  product.shape().depth, &alpha, pointer<T>(a), a.stride, pointer<T>(product.b),
                  product.b.stride, &beta, pointer<T>(c), c.stride),
              "multiply");
    });
}

void CudaBlas::multiply(const Product& product) {
    const auto [rows, columns, depth] = product.shape();
    if (!prefers_int8(stream_.setup(), product.shape(), product.part)) {
        flops_.products += product.flops();
        multiply_natively(product);
        return;
    }
    for (const Span span : split({0, depth}, int8_depth(stream_.setup(), depth))) {
        Product piece = product.some({0, rows}, {0, columns}, span);
        piece.beta = span.begin == 0 ? product.beta : 1;
        if (const std::optional<Product> rest = int8_gemm(stream_, piece, tolerance_, flops_)) {
            flops_.products += rest->flops();
            multiply_natively(*rest);
        }
    }
}

void CudaBlas::gemm(double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c) {
    multiply({alpha, op_a, a, op_b, b, beta, c});
}

void CudaBlas::herk(double alpha, Op op_a, Block a, Op op_b, double beta, Block c) {
    multiply({alpha, op_a, a, op_b, a, beta, c, Part::lower});
}

void CudaBlas::trsm(Side side, Triangular t, Block b) {
    flops_.triangular += product_flops(b.rows, b.columns, t.block.rows) / 2;
    if (side == Side::right) {
        blocked::solve(1, side, t, b,
                       {narrow_solve_width(b.type),
                        [&](Triangular narrow, Block part) { narrow_solve(stream_, narrow, part); },
                        [&](const Product& product) { multiply_natively(product); }});
        return;
    }
    if (b.columns == 1) {
        dispatch(b.type, [&]<class T>(T) {
            check(routine<T>(lib_.cublasStrsv_64, lib_.cublasDtrsv_64, lib_.cublasCtrsv_64,
                             lib_.cublasZtrsv_64)(stream_.cublas(), fill_mode(t), cublas_op(t.op, b.type),
                                                  diagonal_kind(t), b.rows, pointer<T>(t.block),
                                                  t.block.stride, pointer<T>(b), 1),
                  "solve with a triangle");
        });
        return;
    }
    if (b.columns <= few_columns) {
        blocked::solve(1, side, t, b,
                       {few_columns_solve_rows,
                        [&](Triangular narrow, Block part) { few_columns_solve(stream_, narrow, part); },
                        [&](const Product& product) { multiply_natively(product); }});
        return;
    }
    dispatch(b.type, [&]<class T>(T) {
        triangular<T>(
            routine<T>(lib_.cublasStrsm_64, lib_.cublasDtrsm_64, lib_.cublasCtrsm_64, lib_.cublasZtrsm_64),
            stream_.cublas(), 1, side, t, b);
    });
}

// Out of place, cuBLAS's trmm is three to five times faster.
void CudaBlas::trmm(double alpha, Side side, Triangular t, Block b) {
    flops_.triangular += product_flops(b.rows, b.columns, t.block.rows) / 2;
    const bool left = side == Side::left;
    const Index step = spare(t.block.rows, b.type).columns / aligned_rows * aligned_rows;
    for (const Span span : split({0, left ? b.columns : b.rows}, step)) {
        const Block part = left ? b.columns_in(span) : b.rows_in(span);
        const Block product = spare(part.rows, b.type).columns_in({0, part.columns});
        dispatch(b.type, [&]<class T>(T) {
            triangular<T>(routine<T>(lib_.cublasStrmm_64, lib_.cublasDtrmm_64, lib_.cublasCtrmm_64,
                                     lib_.cublasZtrmm_64),
                          stream_.cublas(), alpha, side, t, part, pointer<T>(product), product.stride);
        });
        copy(Part::all, product, part);
    }
}

void CudaBlas::getrf(Block a, std::span<Index> pivots) {
    flops_.triangular += product_flops(a.rows - a.columns / 3, a.columns, a.columns) / 2;
    const cudaDataType type = data_type(a.type);
    SolverMemory memory(stream_, a.columns);
    check(lib_.cusolverDnXgetrf_bufferSize(solver(), nullptr, a.rows, a.columns, type, a.data, a.stride, type,
                                           &memory.device_bytes, &memory.host_bytes),
          "size getrf");
    memory.reserve(stream_);
    check(lib_.cusolverDnXgetrf(solver(), nullptr, a.rows, a.columns, type, a.data, a.stride,
                                memory.results.column<Index>(0) + 1, type, memory.device, memory.device_bytes,
                                memory.host.data(), memory.host_bytes, memory.results.column<int>(0)),
          "run getrf");
    const Index* from_one = stream_.fetch(memory.results).column<Index>(0) + 1;
    for (Index row = 0; row < a.columns; ++row) {
        // A column of NaN, after an overflow, has no largest entry.
        pivots[row] = std::clamp(from_one[row] - 1, row, a.rows - 1);
    }
}

Index CudaBlas::potrf(Block a) {
    flops_.triangular += product_flops(a.rows, a.rows, a.rows) / 6;
    const cudaDataType type = data_type(a.type);
    SolverMemory memory(stream_, 0);
    check(lib_.cusolverDnXpotrf_bufferSize(solver(), nullptr, CUBLAS_FILL_MODE_LOWER, a.rows, type, a.data,
                                           a.stride, type, &memory.device_bytes, &memory.host_bytes),
          "size potrf");
    memory.reserve(stream_);
    check(lib_.cusolverDnXpotrf(solver(), nullptr, CUBLAS_FILL_MODE_LOWER, a.rows, type, a.data, a.stride,
                                type, memory.device, memory.device_bytes, memory.host.data(),
                                memory.host_bytes, memory.results.column<int>(0)),
          "run potrf");
    const int failed = *stream_.fetch(memory.results).column<int>(0);
    return failed > 0 ? failed - 1 : a.rows;
}

// The swaps are replayed on row numbers. Rows that end below the pivot rows all start among them, so three
// parallel moves do the work.
void CudaBlas::swap_rows(Block a, std::span<const Index> pivots, Index offset) {
    const Index count = std::ssize(pivots);
    if (std::ranges::all_of(pivots, [row = offset](Index pivot) mutable { return pivot == row++; })) {
        return;
    }
    std::vector<int> lists(count);
    std::iota(lists.begin(), lists.end(), 0);
    std::unordered_map<int, int> below(count);
    for (Index row = 0; row < count; ++row) {
        const auto other = static_cast<int>(pivots[row] - offset);
        std::swap(lists[row], other < count ? lists[other] : below.try_emplace(other, other).first->second);
    }
    const Index displaced = std::ssize(below);
    std::vector<std::pair<int, int>> moves(below.begin(), below.end());
    std::ranges::sort(moves);
    std::ranges::transform(moves, std::back_inserter(lists), &std::pair<int, int>::second);
    std::ranges::transform(moves, std::back_inserter(lists), &std::pair<int, int>::first);
    const int* origins = stream_.stage<int>(lists);
    const Block buffer = spare(count, a.type);
    for (const Span span : split({0, a.columns}, buffer.columns)) {
        const Block part = a.columns_in(span);
        const Block pivot_rows = buffer.columns_in({0, span.size()});
        move_rows(stream_, count, part, origins, pivot_rows, nullptr);
        move_rows(stream_, displaced, part, origins + count, part, origins + count + displaced);
        copy(Part::all, pivot_rows, part.rows_in({0, count}));
    }
}

void CudaBlas::mix(Side side, Block a, std::span<const Mix> rows) {
    const bool left = side == Side::left;
    const Mix* staged = stream_.stage(rows);
    const Index step = spare(std::ssize(rows), a.type).columns / aligned_rows * aligned_rows;
    for (const Span span : split({0, left ? a.columns : a.rows}, step)) {
        const Block part = left ? a.columns_in(span) : a.rows_in(span);
        const Block old = spare(part.rows, a.type).columns_in({0, part.columns});
        copy(Part::all, part, old);
        mix_part(stream_, side, old, staged, part);
    }
}

void CudaBlas::mirror(Block square, Op flip) {
    start_transposing(stream_, square, square, {flip == Op::adjoint}, Triangle::upper);
}

bool CudaBlas::exceeds(Block a, std::span<const double> limits) {
    const Block found = Block::packed(stream_.spare(), 1, 1, Scalar::float64);
    fill(Part::all, found, 0);
    flag_larger(stream_, a, stream_.stage(limits), found.column<double>(0));
    return entry(stream_.fetch(found), 0, 0) != 0.0;
}

void CudaBlas::change_on_host(Block square, const std::function<void(Block)>& change) {
    const Block host = stream_.fetch(square);
    change(host);
    copy(Part::lower, host, square);
}

void CudaBlas::copy(Part part, Block from, Block to) { copy_part(stream_, part, from, to); }
void CudaBlas::fill(Part part, Block a, double diagonal) { fill_part(stream_, part, a, diagonal); }

void CudaBlas::scale(Part part, Block a, std::span<const double> rows, std::span<const double> columns) {
    std::vector<double> both(rows.begin(), rows.end());
    both.insert(both.end(), columns.begin(), columns.end());
    const double* staged = stream_.stage<double>(both);
    scale_part(stream_, part, a, staged, staged + rows.size());
}

void CudaBlas::read_diagonal(Block a, std::span<Complex> values) {
    const Block diagonal = stream_.fetch(a.diagonal().columns_in({0, std::ssize(values)}));
    tileinv::copy(diagonal, Block::packed(values.data(), 1, diagonal.columns, Scalar::complex128));
}

} // namespace tileinv::cuda
