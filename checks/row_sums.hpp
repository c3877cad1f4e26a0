// The O(n²) products that every check is made of.
#pragma once

#include "checks/probes.hpp"
#include "runtime/ranks.hpp"

#include <array>

namespace tileinv {

/// A thread's rows of this many columns stay in its cache.
constexpr int columns_at_once = 8;

/// Accumulates M W P over the columns of M, for a diagonal W and probes P, with each row's magnitudes in M W.
class RowSums {
public:
    struct Column {
        double weight;
        ProbeRow probes;
        double largest_weight = 1; ///< a further one, for the largest magnitudes
        Index displacement = 0;    ///< its values lie this many columns after its place in the block
        Index ahead = 0;           ///< and those that are prefetched meanwhile, this many
    };

    using Columns = std::function<Column(Index)>;

    explicit RowSums(Index rows) : rows_(rows), stride_(round_up(rows, 8) + 8), planes_(10 * stride_) {}

    /// In host memory, the values count as they would be after rounding to `seen_as`.
    void add(Block columns, Scalar seen_as, const Columns& column, int threads) {
        add_to_each({{*this, column}}, columns, seen_as, threads);
    }
    /// Reads the columns once for several sums. They hold the rows from `first_row` on.
    static void add_to_each(const std::vector<std::pair<RowSums&, Columns>>& sums, Block columns,
                            Scalar seen_as, int threads, Index first_row = 0);
    /// The same for some rows of up to `columns_at_once`, on the calling thread. Threads may add different
    /// rows at once.
    void add_part(Block part, Index first_row, Scalar seen_as, const Column* columns);
    /// Calls `body` with `threads`, or else, for columns too short to split, on each thread with some of the
    /// columns and sums of its own, which are then added to these.
    void share(Block columns, int threads,
               const std::function<void(RowSums& sums, Span some, int threads)>& body);
    void combine(Ranks& ranks);

    ProbeRow products(Index row) const;
    double magnitude_sum(Index row) const { return planes_[8 * stride_ + row]; }
    double largest_magnitude(Index row) const { return planes_[9 * stride_ + row]; }

private:
    void add_on_card(Block columns, const Columns& column, Index first_row);

    Index rows_;
    Index stride_;
    std::vector<double> planes_;
};

} // namespace tileinv
