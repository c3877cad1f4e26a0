#pragma once

#include "tiles/span.hpp"

namespace tileinv {

/// Some whole columns of one operand.
struct Tile {
    int operand;
    Span columns;
    Span rows;    ///< those that are stored and moved
    Index offset; ///< of its first column, with the operands side by side
};

/// The operands of a job, side by side. The first one's tiles are the panels.
struct Shape {
    struct Operand {
        Index rows;
        Index columns;
    };
    std::vector<Operand> operands;
    Scalar type = Scalar::float64;
    bool lower_panels = false; ///< only the panels' rows from the diagonal down matter
    /// The operands are A, C and B of C = A B. C starts blank, and each of its tiles has a partner in B.
    bool product = false;
    bool banded = false; ///< a product that may be swept in several bands of rows

    Index height() const { return std::ranges::max(operands, {}, &Operand::rows).rows; }
    Index widest() const { return std::ranges::max(operands, {}, &Operand::columns).columns; }
    Index columns() const {
        Index sum = 0;
        for (const Operand& operand : operands) {
            sum += operand.columns;
        }
        return sum;
    }
    /// The rows that a GPU holds of a tile. Transfers are fewest when a group of tiles is nearly square.
    Index band_rows(Index width) const {
        const Index rows = operands[0].rows;
        const Index bands = banded ? std::min<Index>(ceil_div(rows, 6 * width), 4) : 1;
        return std::min(rows, round_up(ceil_div(rows, bands), 16));
    }
    Index tiles(Index width) const {
        Index sum = 0;
        for (const Operand& operand : operands) {
            sum += ceil_div(operand.columns, width);
        }
        return sum;
    }
};

class Tiling {
public:
    Tiling(const Shape& shape, Index width)
        : type_(shape.type), height_(shape.height()), band_rows_(shape.band_rows(width)),
          panels_(ceil_div(shape.operands[0].columns, width)),
          partners_(shape.product ? ceil_div(shape.operands[1].columns, width) : 0) {
        Index offset = 0;
        for (int operand = 0; operand < std::ssize(shape.operands); ++operand) {
            const auto [rows, columns] = shape.operands[operand];
            for (const Span span : split({0, columns}, width)) {
                const Index first_row = operand == 0 && shape.lower_panels ? span.begin : 0;
                tiles_.push_back({operand, span, {first_row, rows}, offset + span.begin});
            }
            offset += columns;
        }
    }

    const Tile& operator[](Index tile) const { return tiles_[tile]; }
    Index count() const { return std::ssize(tiles_); }
    Span panels() const { return {0, panels_}; }
    Span others() const { return {panels_, count() - partners_}; }
    /// The tile of B with the columns of this tile of C, or else -1.
    Index partner(Index tile) const {
        return partners_ > 0 && others().contains(tile) ? tile + partners_ : -1;
    }
    Index band_rows() const { return band_rows_; }
    Scalar type() const { return type_; }
    Index height() const { return height_; }
    Index bytes(Index tile) const {
        return tiles_[tile].rows.size() * tiles_[tile].columns.size() * size_of(type_);
    }

private:
    Scalar type_;
    Index height_;
    Index band_rows_;
    Index panels_;
    Index partners_;
    std::vector<Tile> tiles_;
};

} // namespace tileinv
