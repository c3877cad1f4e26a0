#pragma once

#include "tiles/matrix.hpp"

#include <array>

namespace tileinv {

/// The path that inverts a kind.
Structure structure_of(Kind kind);
/// The kind of independent random entries that has this structure.
Kind random_kind(Structure structure);

/// The test matrices of `tileinv generate`, which docs/command.md defines. An entry depends only on the seed,
/// the size and its position.
class GeneratedMatrix : public Matrix {
public:
    GeneratedMatrix(MatrixInfo info, Kind kind, std::uint64_t seed);
    void read(Index row, Index column, Block into, int threads) const override;

private:
    using Point = std::array<double, 3>;

    template <class T>
    void read_column(T* values, Span some_rows, Index column) const;
    double distance(Index i, Index j) const;

    Kind kind_;
    std::uint64_t seed_;
    Index order_;
    Index side_ = 0; ///< of the lattice that the points lie near
    std::vector<Point> points_;
};

} // namespace tileinv
