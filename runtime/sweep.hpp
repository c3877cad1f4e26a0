#pragma once

#include "codelets/codelet.hpp"
#include "tiles/tiling.hpp"

namespace tileinv {

/// One pass that rewrites some tiles. Each takes panels in order; "earlier" and "later" follow `descending`.
struct Sweep {
    enum class Panels {
        earlier, ///< the finished ones before it, then its own step
        later,   ///< its own step, then the untouched ones after it
        all,     ///< for tiles that are not panels
        none     ///< the panels only leave, as the sweep before left them
    };
    using Step = std::function<Codelet(Index tile)>;

    Panels panels;
    bool descending = false;
    bool on_host = false;
    /// Whether it may take each panel straight after the sweep before it has.
    bool follows_closely = false;
    /// Whether the job needs its finished tiles in host memory afterwards.
    bool ends_on_host = false;
    Step before = {}; ///< optional, ahead of all else
    Step own = {};
    std::function<Codelet(Index panel, Index tile)> apply = {};
    Step after = {}; ///< optional, after all else
    /// Of its products. It is read only when they run. Without one they are held to each entry.
    const Tolerance* tolerance = nullptr;

    Span tiles(const Tiling& tiling) const {
        return panels == Panels::all ? tiling.others() : tiling.panels();
    }
    /// The tile of `span` that comes at `position`, which lies in `span` too.
    Index at(Span span, Index position) const {
        return descending ? span.begin + span.end - 1 - position : position;
    }
    /// Only the panels' order is ever reversed.
    Index tile_at(const Tiling& tiling, Index position) const {
        return panels == Panels::all ? position : at(tiling.panels(), position);
    }
};

/// Each sweep's tiles can be kept in the scratch store, except the last one's, which are the result.
using Sweeps = std::vector<Sweep>;

/// How far a job has come: all earlier sweeps, and this one's tiles before this position.
struct Checkpoint {
    Index sweep = 0;
    Index position = 0;
};

/// The version of a tile that no sweep has touched.
constexpr Index original = -1;

/// Where tiles come from and go to. Blocks have all their operand's rows.
class TileIo {
public:
    TileIo() = default;
    TileIo(const TileIo&) = delete;
    TileIo& operator=(const TileIo&) = delete;
    virtual ~TileIo() = default;

    /// As `sweep` left it, or the original.
    virtual void load(Index sweep, Index tile, Block into) = 0;
    virtual void keep(Index sweep, Index tile, Block from) = 0;
    /// For each original tile in turn, if the scan is late.
    virtual void scan(Index tile) = 0;
    /// For the last sweep's tiles, one at a time.
    virtual void check(Index tile, Block result) = 0;
    virtual void deliver(Index tile, Block result) = 0;
    /// The columns of the result that a finished tile's become, once all pivots are known.
    virtual std::span<const Index> places(Index tile) = 0;
    /// A panel's row swaps, which travel with it between ranks.
    virtual std::span<Index> swaps(Index panel) = 0;
};

} // namespace tileinv
