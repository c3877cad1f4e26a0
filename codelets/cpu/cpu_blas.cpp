#include "codelets/cpu/cpu_blas.hpp"

#include "codelets/cpu/openblas.hpp"
#include "tiles/buffer.hpp"

#include <cblas.h>

// These come straight from OpenBLAS: LAPACKE may be linked to a slower LAPACK.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using Getrf = void(const blasint*, const blasint*, void*, const blasint*, blasint*, blasint*);
using Potrf = void(const char*, const blasint*, void*, const blasint*, blasint*, std::size_t);
Getrf sgetrf_, dgetrf_, cgetrf_, zgetrf_;
Potrf spotrf_, dpotrf_, cpotrf_, zpotrf_;
}
// NOLINTEND(readability-identifier-naming)

#define FOR_TYPE(T, s, d, c, z)                                                                              \
    in_team(routine<T>(TILEINV_OPENBLAS(s), TILEINV_OPENBLAS(d), TILEINV_OPENBLAS(c), TILEINV_OPENBLAS(z)))

namespace tileinv {

namespace {

template <class... Arguments>
auto in_team(void (*call)(Arguments...)) {
    return [call](Arguments... arguments) {
        const BlasTeam team;
        call(arguments...);
    };
}

/// CBLAS takes real scalars by value and complex ones by address.
template <class T>
auto by_convention(const T& value) {
    if constexpr (is_complex_v<T>) {
        return &value;
    } else {
        return value;
    }
}

blasint narrow(Index value) {
    if (!std::in_range<blasint>(value)) {
        throw std::logic_error("a size exceeds the BLAS's integers");
    }
    return static_cast<blasint>(value);
}

CBLAS_TRANSPOSE cblas_op(Op op, Scalar type) {
    if (op == Op::none) {
        return CblasNoTrans;
    }
    return op == Op::adjoint && is_complex(type) ? CblasConjTrans : CblasTrans;
}

CBLAS_UPLO cblas_part(Triangular t) { return t.part == Part::upper ? CblasUpper : CblasLower; }
CBLAS_DIAG cblas_diagonal(Triangular t) { return t.part == Part::strictly_lower ? CblasUnit : CblasNonUnit; }

template <class T, class Routine>
void triangular(Routine call, double alpha, Side side, Triangular t, Block b) {
    call(CblasColMajor, side == Side::left ? CblasLeft : CblasRight, cblas_part(t), cblas_op(t.op, b.type),
         cblas_diagonal(t), narrow(b.rows), narrow(b.columns), by_convention(convert<T>(alpha)),
         t.block.column<T>(0), narrow(t.block.stride), b.column<T>(0), narrow(b.stride));
}

/// Calls `body(values, rows, column)` for each column's rows in `part`.
template <class Body>
void for_each_column(Part part, Block a, const Body& body) {
    dispatch(a.type, [&]<class T>(T) {
        for (Index column = 0; column < a.columns; ++column) {
            body(a.column<T>(column), rows_of(part, a.rows, column), column);
        }
    });
}

/// For one column if it mixes from the `left`.
template <class T>
void mix_part(bool left, Block old, std::span<const Mix> mixes, Block part) {
    const Index length = left ? 1 : part.rows;
    for (Index line = 0; line < std::ssize(mixes); ++line) {
        const auto [first, second, first_weight, second_weight] = mixes[line];
        const T* one = old.column<T>(0) + first * length;
        const T* other = old.column<T>(0) + second * length;
        T* mixed = part.column<T>(0) + line * (left ? 1 : part.stride);
        if (first == second) {
            for (Index i = 0; i < length; ++i) {
                mixed[i] = one[i];
            }
            continue;
        }
        const T a = convert<T>(left ? first_weight : std::conj(first_weight));
        const T b = convert<T>(left ? second_weight : std::conj(second_weight));
        for (Index i = 0; i < length; ++i) {
            mixed[i] = times(a, one[i]) + times(b, other[i]);
        }
    }
}

class CpuBlas final : public Blas {
public:
    void gemm(double alpha, Op op_a, Block a, Op op_b, Block b, double beta, Block c) override {
        dispatch(c.type, [&]<class T>(T) {
            // gemm and trsm would first copy the matrix, which for one column takes longer than the rest.
            if (c.columns == 1 && op_b == Op::none) {
                FOR_TYPE(T, cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv)
                (CblasColMajor, cblas_op(op_a, c.type), narrow(a.rows), narrow(a.columns),
                 by_convention(convert<T>(alpha)), a.column<T>(0), narrow(a.stride), b.column<T>(0), 1,
                 by_convention(convert<T>(beta)), c.column<T>(0), 1);
                return;
            }
            FOR_TYPE(T, cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)
            (CblasColMajor, cblas_op(op_a, c.type), cblas_op(op_b, c.type), narrow(c.rows), narrow(c.columns),
             narrow(op_a == Op::none ? a.columns : a.rows), by_convention(convert<T>(alpha)), a.column<T>(0),
             narrow(a.stride), b.column<T>(0), narrow(b.stride), by_convention(convert<T>(beta)),
             c.column<T>(0), narrow(c.stride));
        });
    }

    void herk(double alpha, Op op, Block a, Op op_b, double beta, Block c) override {
        dispatch(c.type, [&]<class T>(T) {
            if (op == Op::transpose || op_b == Op::transpose) {
                FOR_TYPE(T, cblas_ssyrk, cblas_dsyrk, cblas_csyrk, cblas_zsyrk)
                (CblasColMajor, CblasLower, cblas_op(op, c.type), narrow(c.rows),
                 narrow(op == Op::none ? a.columns : a.rows), by_convention(convert<T>(alpha)),
                 a.column<T>(0), narrow(a.stride), by_convention(convert<T>(beta)), c.column<T>(0),
                 narrow(c.stride));
                return;
            }
            FOR_TYPE(T, cblas_ssyrk, cblas_dsyrk, cblas_cherk, cblas_zherk)
            (CblasColMajor, CblasLower, cblas_op(op, c.type), narrow(c.rows),
             narrow(op == Op::none ? a.columns : a.rows), static_cast<Real<T>>(alpha), a.column<T>(0),
             narrow(a.stride), static_cast<Real<T>>(beta), c.column<T>(0), narrow(c.stride));
        });
    }

    void trsm(Side side, Triangular t, Block b) override {
        dispatch(b.type, [&]<class T>(T) {
            if (b.columns == 1 && side == Side::left) {
                FOR_TYPE(T, cblas_strsv, cblas_dtrsv, cblas_ctrsv, cblas_ztrsv)
                (CblasColMajor, cblas_part(t), cblas_op(t.op, b.type), cblas_diagonal(t), narrow(b.rows),
                 t.block.column<T>(0), narrow(t.block.stride), b.column<T>(0), 1);
                return;
            }
            triangular<T>(FOR_TYPE(T, cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm), 1, side, t, b);
        });
    }

    void trmm(double alpha, Side side, Triangular t, Block b) override {
        dispatch(b.type, [&]<class T>(T) {
            triangular<T>(FOR_TYPE(T, cblas_strmm, cblas_dtrmm, cblas_ctrmm, cblas_ztrmm), alpha, side, t, b);
        });
    }

    void getrf(Block a, std::span<Index> pivots) override {
        const blasint rows = narrow(a.rows);
        const blasint columns = narrow(a.columns);
        const blasint stride = narrow(a.stride);
        blasint info = 0;
        std::vector<blasint> from_one(pivots.size());
        dispatch(a.type, [&]<class T>(T) {
            FOR_TYPE(T, sgetrf_, dgetrf_, cgetrf_, zgetrf_)
            (&rows, &columns, a.data, &stride, from_one.data(), &info);
        });
        std::ranges::transform(from_one, pivots.begin(), [](blasint pivot) { return pivot - 1; });
    }

    Index potrf(Block a) override {
        const blasint n = narrow(a.rows);
        const blasint stride = narrow(a.stride);
        blasint info = 0;
        dispatch(a.type, [&]<class T>(T) {
            FOR_TYPE(T, spotrf_, dpotrf_, cpotrf_, zpotrf_)("L", &n, a.data, &stride, &info, 1);
        });
        return info > 0 ? info - 1 : n;
    }

    void swap_rows(Block a, std::span<const Index> pivots, Index offset) override {
        for_each_column(Part::all, a, [&](auto* values, Span /*rows*/, Index /*column*/) {
            for (Index row = 0; row < std::ssize(pivots); ++row) {
                std::swap(values[row], values[pivots[row] - offset]);
            }
        });
    }

    void mix(Side side, Block a, std::span<const Mix> rows) override {
        const bool left = side == Side::left;
        // A few lines at a time are copied, so that they stay cached.
        for (const Span some : split({0, left ? a.columns : a.rows}, left ? 1 : 32)) {
            const Block part = left ? a.columns_in(some) : a.rows_in(some);
            mixed_.resize(part.bytes());
            const Block old = Block::packed(mixed_.data(), part.rows, part.columns, a.type);
            tileinv::copy(part, old);
            dispatch(a.type, [&]<class T>(T) { mix_part<T>(left, old, rows, part); });
        }
    }

    void mirror(Block square, Op flip) override {
        tileinv::mirror(square, Triangle::lower, {flip == Op::adjoint});
    }

    bool exceeds(Block a, std::span<const double> limits) override {
        return !std::ranges::equal(largest_in_columns(a, 1), limits, std::less_equal());
    }

    void change_on_host(Block square, const std::function<void(Block)>& change) override { change(square); }

    void copy(Part part, Block from, Block to) override {
        for_each_column(part, to, [&]<class T>(T* values, Span rows, Index column) {
            std::copy_n(from.column<T>(column) + rows.begin, rows.size(), values + rows.begin);
        });
    }

    void fill(Part part, Block a, double diagonal) override {
        for_each_column(part, a, [&]<class T>(T* values, Span rows, Index column) {
            std::fill(values + rows.begin, values + rows.end, T{});
            if (rows.contains(column)) {
                values[column] = convert<T>(diagonal);
            }
        });
    }

    void scale(Part part, Block a, std::span<const double> row_scales,
               std::span<const double> column_scales) override {
        for_each_column(part, a, [&]<class T>(T* values, Span rows, Index column) {
            const double column_scale = column_scales[column];
            for (Index row = rows.begin; row < rows.end; ++row) {
                values[row] = convert<T>(convert<Wide<T>>(values[row]) * column_scale * row_scales[row]);
            }
        });
    }

    void read_diagonal(Block a, std::span<Complex> values) override {
        for (Index i = 0; i < std::ssize(values); ++i) {
            values[i] = entry(a, i, i);
        }
    }

    Block workspace(Index rows, Index columns, Scalar type) override {
        // A small one outlives its job. Otherwise malloc returns its pages, and each short call faults them
        // in.
        if (constexpr Index kept_bytes = Index{2} << 20; rows * columns * size_of(type) <= kept_bytes) {
            thread_local const Buffer kept(kept_bytes);
            return Block::packed(kept.data(), rows, columns, type);
        }
        if (const Index bytes = rows * columns * size_of(type); bytes > workspace_bytes_) {
            workspace_ = {};
            workspace_ = Buffer(bytes);
            workspace_bytes_ = bytes;
        }
        return Block::packed(workspace_.data(), rows, columns, type);
    }

    Index dense_triangle_width() const override { return 32; }

private:
    Buffer workspace_;
    Index workspace_bytes_ = 0;
    std::vector<std::byte> mixed_;
};

} // namespace

std::unique_ptr<Blas> make_cpu_blas() { return std::make_unique<CpuBlas>(); }

} // namespace tileinv
