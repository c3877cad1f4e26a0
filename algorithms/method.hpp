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

/// Sweeps look at scales and pivots only when they run, so a plan can be made before those are known.
class Method {
public:
    /// Cholesky for a positive-definite matrix, and LU for any other.
    static const Method& of(Structure structure);

    Method(const Method&) = delete;
    Method& operator=(const Method&) = delete;
    virtual ~Method() = default;

    const Structure structure;
    const Shape::Panels panels;
    /// Factoring takes this many times n³ flops, and inverting three times as many.
    const double factoring_flops;

    /// Scales the matrix, and leaves its triangular factors in the panels.
    virtual Sweep factor(const Tiling& tiles, const Scaling& scaling, Pivots& pivots) const = 0;
    /// Those of the scaled matrix, or of its adjoint, in the order in which they are solved with.
    virtual std::array<TriangularFactor, 2> triangles(Op op) const = 0;
    /// The first of those solves, straight after `factor`, whose panels do not yet hold the later panels' row
    /// swaps.
    virtual Codelet forward_step(const Tiling& tiles, Index panel, Index tile,
                                 const Pivots& pivots) const = 0;
    /// From the matrix to its inverse. The first sweep factors it.
    virtual Sweeps invert(const Tiling& tiles, const Scaling& scaling, Pivots& pivots, ColumnPlaces& places,
                          int threads) const = 0;
    virtual bool swaps_rows() const = 0;

protected:
    Method(Structure structure, Shape::Panels panels, double factoring_flops)
        : structure(structure), panels(panels), factoring_flops(factoring_flops) {}
};

/// Cholesky's L becomes L⁻¹, with zeros above the diagonal in its diagonal blocks if it is `alone`.
Sweep invert_lower_factor(const Tiling& tiles, bool alone);
/// It becomes the inverse of the matrix.
Sweeps invert_from_lower_factor(const Tiling& tiles, const Scaling& scaling, int threads);

/// Multiplies a tile's stored part by `rows`, and column j of its operand by `column_scale(j)`.
Codelet scale(const Tile& tile, Part part, const std::vector<double>& rows,
              std::function<double(Index)> column_scale);

} // namespace tileinv
