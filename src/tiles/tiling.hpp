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

    Index height() const { return std::ranges::max(operands, {}, &Operand::rows).rows; }
    Index widest() const { return std::ranges::max(operands, {}, &Operand::columns).columns; }
    Index columns() const {
        Index sum = 0;
        for (const Operand& operand : operands) {
            sum += operand.columns;
        }
        return sum;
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
        : type_(shape.type), height_(shape.height()), panels_(ceil_div(shape.operands[0].columns, width)) {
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
    Span others() const { return {panels_, count()}; }
    Scalar type() const { return type_; }
    Index height() const { return height_; }
    Index bytes(Index tile) const {
        return tiles_[tile].rows.size() * tiles_[tile].columns.size() * size_of(type_);
    }

private:
    Scalar type_;
    Index height_;
    Index panels_;
    std::vector<Tile> tiles_;
};

} // namespace tileinv
