#pragma once

#include "runtime/checkpoints.hpp"
#include "runtime/lease.hpp"
#include "runtime/originals.hpp"
#include "runtime/result_check.hpp"
#include "tiles/permutation.hpp"

#include <map>

namespace tileinv {

/// Connects one go at the sweeps to where its tiles come from and go to.
class TileRouter final : public TileIo {
public:
    struct Ends {
        Originals& originals;
        Checkpoints* checkpoints; ///< null if nothing is stored
        Pivots& pivots;
        ResultCheck& check;
        Delivery& delivery;
        const LateScan& late_scan;
    };

    TileRouter(Job& job, Lease& lease, const Ends& ends) : job_(job), lease_(lease), ends_(ends) {}

    /// Shows the check these tiles of an earlier run's output. Throws DamagedTile if they are not as they
    /// were written.
    void check_output(Span tiles) { reread(tiles, true); }
    /// Only throws that.
    void verify_output(Span tiles) { reread(tiles, false); }

    void load(Index sweep, Index tile, Block into) override;
    void keep(Index sweep, Index tile, Block from) override { ends_.checkpoints->keep(sweep, tile, from); }
    void scan(Index tile) override;
    void check(Index tile, Block result) override;
    void deliver(Index tile, Block result) override;
    std::span<const Index> places(Index tile) override;
    std::span<Index> swaps(Index panel) override {
        return ends_.pivots.rows_of(lease_.tiling()[panel].columns);
    }

private:
    void reread(Span tiles, bool shows_check);

    Job& job_;
    Lease& lease_;
    Ends ends_;
    std::map<Index, std::uint64_t> output_checksums_;
    ColumnSorter sorter_;
};

/// Where in the result the columns of a finished tile go.
Delivery::Places places_of(const Workload& workload, const Tile& tile);

} // namespace tileinv
