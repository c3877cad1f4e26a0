#pragma once

#include "tiles/block.hpp"
#include "tiles/tiling.hpp"

#include <functional>

namespace tileinv {

/// Some finished columns of a result.
struct ResultColumns {
    Block block;
    /// The column of the result that column j is.
    std::function<Index(Index j)> place;
    /// How many columns after j its values lie, if a download has sorted them.
    std::function<Index(Index j)> displacement = [](Index) { return 0; };
};

/// Sees each tile of a job's last sweep, one at a time.
class ResultCheck {
public:
    ResultCheck() = default;
    ResultCheck(const ResultCheck&) = delete;
    ResultCheck& operator=(const ResultCheck&) = delete;
    virtual ~ResultCheck() = default;

    /// Before each go at the sweeps, since damage can send them back.
    virtual void start() = 0;
    virtual void add(const Tile& tile, const ResultColumns& columns) = 0;
};

/// Scans the caller's array beside the first tasks, in order. Nothing is written there until it has passed
/// the last column.
using LateScan = std::function<void(Block columns, Index first, int threads)>;

} // namespace tileinv
