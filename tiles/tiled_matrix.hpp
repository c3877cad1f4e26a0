#pragma once

#include "tiles/buffer.hpp"

namespace tileinv {

/// One rank's tiles of a matrix, side by side in host memory or on a card: in the caller's array, or in
/// memory of their own that copies of this share. Ranks take tiles in turn. One rank alone holds the plain
/// matrix, whatever the width.
class TiledMatrix {
public:
    explicit TiledMatrix(Block array) : block_(array) {}
    TiledMatrix(Index rows, Index columns, Scalar type, Index width, int ranks, Card* card = nullptr)
        : memory_(rows, held_columns(columns, width, ranks), type, card), block_(memory_.block()),
          width_(width), ranks_(ranks) {}

    /// The most that any rank holds.
    static Index held_columns(Index columns, Index width, int ranks) {
        return std::min(columns, ceil_div(ceil_div(columns, width), ranks) * width);
    }

    Block block() const { return block_; }
    bool is_callers() const { return memory_.data() == nullptr; }
    /// The tile that has these columns of the matrix.
    Block tile(Span columns) const {
        const Index first = ranks_ == 1 ? columns.begin : columns.begin / width_ / ranks_ * width_;
        return block_.columns_in({first, first + columns.size()});
    }

private:
    Buffer memory_;
    Block block_;
    Index width_ = 0;
    int ranks_ = 1;
};

} // namespace tileinv
