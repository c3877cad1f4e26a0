#pragma once

#include "codelets/cuda/stream.hpp"
#include "codelets/int8/plan.hpp"

namespace tileinv::cuda {

class CudaBlas final : public Blas {
public:
    explicit CudaBlas(cudaStream_t stream) : stream_(stream) {}
    Stream& stream() { return stream_; }
    /// The flops since the last call.
    GpuFlops take_flops() { return std::exchange(flops_, {}); }

    void gemm(double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c) override;
    void herk(double alpha, Op op_a, Block a, Op op_b, double beta, Block c) override;
    void trsm(Side side, Triangular t, Block b) override;
    void trmm(double alpha, Side side, Triangular t, Block b) override;
    void getrf(Block a, std::span<Index> pivots) override;
    Index potrf(Block a) override;
    void swap_rows(Block a, std::span<const Index> pivots, Index offset) override;
    void mix(Side side, Block a, std::span<const Mix> rows) override;
    void mirror(Block square, Op flip) override;
    bool exceeds(Block a, std::span<const double> limits) override;
    void change_on_host(Block square, const std::function<void(Block)>& change) override;
    void copy(Part part, Block from, Block to) override;
    void fill(Part part, Block a, double diagonal) override;
    void scale(Part part, Block a, std::span<const double> rows, std::span<const double> columns) override;
    void read_diagonal(Block a, std::span<Complex> values) override;
    Block workspace(Index rows, Index columns, Scalar type) override;
    Index dense_triangle_width() const override { return leaf_width; }
    Index widest_triangle() const override { return floating_triangle_width(stream_.setup()); }
    void tolerate(const Tolerance& tolerance) override { tolerance_ = tolerance; }

private:
    struct SolverMemory;
    void multiply(const Product& product);
    void multiply_natively(const Product& product);
    cusolverDnHandle_t solver();
    /// As many columns of `rows` rows as the stream's spare memory holds.
    Block spare(Index rows, Scalar type) const;

    const Libraries& lib_ = libraries();
    Stream stream_;
    Owned<cusolverDnHandle_t, destroy_cusolver> solver_;
    Tolerance tolerance_;
    GpuFlops flops_;
};

} // namespace tileinv::cuda
