// The mathematics of each way to factor a matrix, as sweeps over tiles.
#pragma once

#include "checks/scaling.hpp"
#include "codelets/substitution.hpp"
#include "runtime/sweep.hpp"

#include <mutex>

namespace tileinv {

/// The column of an inverse that each column of its tiles becomes. It is worked out once all pivots are
/// known.
class ColumnPlaces {
public:
    explicit ColumnPlaces(const Pivots& pivots) : pivots_(pivots) {}
    std::span<const Index> get();
    void forget() { places_.clear(); }

private:
    const Pivots& pivots_;
    std::mutex placing_;
    std::vector<Index> places_;
};

class Method;

/// What a job's panels hold when it starts.
struct Start {
    const Method& method;
    /// Where its first sweep leaves the pivots of the matrix. Null if the panels hold kept factors.
    Pivots* pivots;
    const Pivots* kept_pivots = nullptr;

    bool is_factored() const { return pivots == nullptr; }
    const Pivots& known_pivots() const { return is_factored() ? *kept_pivots : *pivots; }
};

/// Sweeps look at scales and pivots only when they run, so a plan can be made before those are known.
class Method {
public:
    /// LU unless the matrix is said to be symmetric or definite.
    static const Method& of(Structure structure);
    /// For a matrix that equals its own `flip`.
    static const Method& ldl(Op flip);
    static const Method& averaged_lu(Op flip);

    Method(const Method&) = delete;
    Method& operator=(const Method&) = delete;
    virtual ~Method() = default;

    const char* const name; ///< in checkpoints and kept factors
    const Structure structure;
    const Shape::Panels panels;
    /// Factoring takes this many times n³ flops, and inverting three times as many.
    const double factoring_flops;
    /// Its inverse equals this of itself, exactly.
    const Op flip;

    /// Scales the matrix, and leaves its triangular factors in the panels.
    virtual Sweep factor(const Tiling& tiles, const Scaling& scaling, Pivots& pivots) const = 0;
    /// Those of the scaled matrix, or of its adjoint, in the order in which they are solved with.
    virtual std::array<TriangularFactor, 2> triangles(Op op) const = 0;
    /// The first of those solves, straight after `factor`, whose panels do not yet hold the later panels' row
    /// swaps.
    virtual Codelet forward_step(const Tiling& tiles, Index panel, Index tile,
                                 const Pivots& pivots) const = 0;
    /// Adds to a solve's two sweeps whatever else its pivots need.
    virtual void add_pivoting(Sweep& /*forward*/, Sweep& /*back*/, const Tiling& /*tiles*/,
                              Start /*start*/) const {}
    /// For keeping a panel: applies the pivots of the `later` panels to its `rows` there.
    virtual void add_later_pivots(Blas& /*blas*/, Block /*rows*/, Span /*later*/,
                                  const Pivots& /*pivots*/) const {}
    /// From the matrix to its inverse, or from kept factors if the panels are lower ones.
    virtual Sweeps invert(const Tiling& tiles, const Scaling& scaling, Start start, ColumnPlaces& places,
                          int threads) const = 0;
    bool swaps_rows() const { return structure == Structure::general; }
    bool is_cholesky() const { return structure == Structure::positive_definite; }

protected:
    Method(const char* name, Structure structure, Shape::Panels panels, double factoring_flops, Op flip)
        : name(name), structure(structure), panels(panels), factoring_flops(factoring_flops), flip(flip) {}
};

class Lu : public Method {
public:
    Lu(const char* name, Op flip) : Method(name, Structure::general, Shape::Panels::whole, 2.0 / 3, flip) {}

    Sweep factor(const Tiling& tiles, const Scaling& scaling, Pivots& pivots) const override;
    std::array<TriangularFactor, 2> triangles(Op op) const override;
    Codelet forward_step(const Tiling& tiles, Index panel, Index tile, const Pivots& pivots) const override;
    void add_later_pivots(Blas& blas, Block rows, Span later, const Pivots& pivots) const override;
    Sweeps invert(const Tiling& tiles, const Scaling& scaling, Start start, ColumnPlaces& places,
                  int threads) const override;
};

/// Cholesky's L becomes L⁻¹, with zeros above the diagonal in its diagonal blocks if it is `alone`.
Sweep invert_lower_factor(const Tiling& tiles, bool alone);
/// It becomes the inverse of the matrix: L⁻¹, then the lower triangle, then the upper.
Sweeps invert_from_lower_factor(const Tiling& tiles, const Scaling& scaling, Op flip, int threads);

/// Multiplies a tile's stored part by `rows`, and column j of its operand by `column_scale(j)`.
Codelet scale(const Tile& tile, Part part, const std::vector<double>& rows,
              std::function<double(Index)> column_scale);
/// A becomes R A C. Where R = C, this also turns the scaled inverse into A's.
Sweep::Step scale_both_sides(const Tiling& tiles, Part part, const Scaling& scaling);

} // namespace tileinv
