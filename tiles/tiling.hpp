#pragma once

#include "tiles/span.hpp"

namespace tileinv {

/// Some whole columns of one operand.
struct Tile {
    int operand;
    Span columns;
    Span rows; ///< those that are stored and moved
};

/// The operands of a job, each of its own height. The first one's tiles are the panels.
struct Shape {
    struct Operand {
        Index rows;
        Index columns;

        Index entries() const { return rows * columns; }
    };
    enum class Panels {
        whole,
        lower ///< only their rows from the diagonal down matter
    };
    enum class Kind {
        factoring,    ///< the panels are rewritten
        substituting, ///< they hold factors, and are only read
        /// The operands are A, C and B of C = A B. C starts blank, and each of its tiles has a partner in B.
        product,
        banded_product ///< one that may be swept in several bands of rows
    };

    std::vector<Operand> operands;
    Scalar type = Scalar::float64;
    Panels panels = Panels::whole;
    Kind kind = Kind::factoring;
    Index width_unit = 1; ///< a width that makes several tiles is a multiple of this

    bool is_product() const { return kind == Kind::product || kind == Kind::banded_product; }
    Index height() const { return std::ranges::max(operands, {}, &Operand::rows).rows; }
    Index widest() const { return std::ranges::max(operands, {}, &Operand::columns).columns; }
    Index columns() const {
        return sum([](Operand operand) { return operand.columns; });
    }
    Index bytes() const {
        return sum([](Operand operand) { return operand.entries(); }) * size_of(type);
    }
    Index tiles(Index width) const {
        return sum([width](Operand operand) { return ceil_div(operand.columns, width); });
    }
    /// Of the largest tile, with all its rows.
    Index tile_bytes(Index width) const {
        Index entries = 0;
        for (const auto [rows, columns] : operands) {
            entries = std::max(entries, rows * std::min(width, columns));
        }
        return entries * size_of(type);
    }
    /// The rows that a GPU holds of a tile. Transfers are fewest when a group of tiles is nearly square.
    Index band_rows(Index width) const {
        const Index rows = operands[0].rows;
        const Index bands = kind == Kind::banded_product ? std::min<Index>(ceil_div(rows, 6 * width), 4) : 1;
        return std::min(rows, round_up(ceil_div(rows, bands), 16));
    }

private:
    template <class Term>
    Index sum(const Term& term) const {
        Index total = 0;
        for (const Operand& operand : operands) {
            total += term(operand);
        }
        return total;
    }
};

/// A shape's tiles, numbered through all its operands.
class Tiling {
public:
    Tiling(Shape shape, Index width)
        : shape_(std::move(shape)), width_(width), band_rows_(shape_.band_rows(width)) {
        for (int operand = 0; operand < std::ssize(shape_.operands); ++operand) {
            const auto [rows, columns] = shape_.operands[operand];
            const bool lower = operand == 0 && shape_.panels == Shape::Panels::lower;
            spans_.push_back({count(), count() + ceil_div(columns, width)});
            for (const Span span : split({0, columns}, width)) {
                tiles_.push_back({operand, span, {lower ? span.begin : 0, rows}});
            }
        }
    }

    const Tile& operator[](Index tile) const { return tiles_[tile]; }
    Index count() const { return std::ssize(tiles_); }
    Span tiles_of(int operand) const { return spans_[operand]; }
    Span panels() const { return spans_[0]; }
    /// Those that panels are applied to, if they are not panels themselves.
    Span others() const { return shape_.is_product() ? spans_[1] : Span{spans_[0].end, count()}; }
    /// The tile of B with the columns of this tile of C, or else -1.
    Index partner(Index tile) const {
        return shape_.is_product() && spans_[1].contains(tile) ? tile + spans_[1].size() : -1;
    }
    const Shape& shape() const { return shape_; }
    Index width() const { return width_; }
    Index band_rows() const { return band_rows_; }
    Scalar type() const { return shape_.type; }
    Index height() const { return shape_.height(); }
    Index bytes(Index tile) const {
        return tiles_[tile].rows.size() * tiles_[tile].columns.size() * size_of(type());
    }

private:
    Shape shape_;
    Index width_;
    Index band_rows_;
    std::vector<Span> spans_;
    std::vector<Tile> tiles_;
};

} // namespace tileinv
