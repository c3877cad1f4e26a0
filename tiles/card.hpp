#pragma once

#include "tiles/block.hpp"

#include <array>
#include <memory>
#include <span>

namespace tileinv {

/// A GPU as the place where a matrix lies, with the passes over it that are not a task's mathematics.
///
/// Blocks are on this card, and lists in host memory. Any thread may make a call, which returns when it is
/// done.
class Card {
public:
    struct Position {
        Index row;
        Index column;
    };
    struct ColumnSize {
        double largest; ///< as `largest_in` gives it
        double squares;
    };
    /// What RowSums multiplies a column by.
    struct ColumnWeights {
        double weight;
        std::array<double, 8> probes;
        double largest_weight;
    };

    Card() = default;
    Card(const Card&) = delete;
    Card& operator=(const Card&) = delete;
    virtual ~Card() = default;

    virtual Index free_memory() = 0;
    virtual std::shared_ptr<std::byte> allocate(Index bytes) = 0;
    virtual bool holds(const void* address) = 0;
    /// For the caller's work on one of its CUDA streams, or else on all.
    virtual void wait_for(std::optional<void*> stream) = 0;

    /// Between the card and host memory, in one type.
    virtual void transfer(Block from, Block to, int threads) = 0;
    /// Copies to any type, multiplying the real parts by one factor and the imaginary parts by the other.
    virtual void convert(Block from, Block to, double real_factor, double imaginary_factor) = 0;
    /// If `only` one triangle is written, without its diagonal, `to` may be `from`.
    virtual void transpose(Block from, Block to, Transposing how, std::optional<Triangle> only) = 0;
    /// Moves column origin[j] to column j.
    virtual void gather_columns(Block block, std::span<const Index> origin) = 0;
    /// Column j of `host` takes the entries from starts[j] down.
    virtual void pick(Block from, std::span<const Position> starts, Block host) = 0;

    /// Of each column's part in a triangle, with the diagonal that starts at row `first`.
    virtual std::vector<ColumnSize> measure_columns(Block columns, std::optional<Triangle> only,
                                                    Index first) = 0;
    /// The ten planes of RowSums, each of `columns.rows` values.
    virtual std::vector<double> sum_rows(Block columns, std::span<const ColumnWeights> weights) = 0;
    /// (weights[j] times column j)ᴴ P, for the probes P.
    virtual std::vector<std::array<double, 8>> sum_columns(Block columns, std::span<const double> weights,
                                                           std::span<const std::array<double, 8>> probes) = 0;
};

/// The rows of a column that `measure_columns` takes.
constexpr Span rows_in_triangle(std::optional<Triangle> only, Index rows, Index diagonal_row) {
    const auto inside = [rows](Index row) { return row < 0 ? 0 : row > rows ? rows : row; };
    return {only == Triangle::lower ? inside(diagonal_row) : 0,
            only == Triangle::upper ? inside(diagonal_row + 1) : rows};
}

/// Copies between a card and anywhere.
void copy_with_card(Block from, Block to, int threads);

/// Card::pick, for a block that lies anywhere.
void pick(Block from, std::span<const Card::Position> starts, Block host);

enum class Access { read, write, update };
void through_host_copies(Block block, Access access, int threads,
                         const std::function<void(Block, Index)>& body);

/// Calls `body(columns, first)` with a block in host memory: itself, or copies of one strip after another.
template <class Body>
void through_host(Block block, Access access, int threads, const Body& body) {
    block.card == nullptr ? body(block, Index{0}) : through_host_copies(block, access, threads, body);
}

} // namespace tileinv
