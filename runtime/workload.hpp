#pragma once

#include "runtime/sweep.hpp"

#include <string>

namespace tileinv {

/// What a job asks of a machine.
struct Workload {
    /// Where an operand's tiles lie.
    enum class Home { own, in_place };
    enum class Holding {
        any,
        settled, ///< the tiles already have fixed places in host memory
        streamed ///< they are loaded as they are needed, even if all would fit
    };
    /// What the operands are read from, and the result is written to.
    enum class Medium { memory, ram_file, disk };

    Shape shape;
    double flops = 0;             ///< real ones
    Index scanned = 0;            ///< entries that are read outside the sweeps
    Index written_afterwards = 0; ///< entries that go to the output after them
    std::function<Sweeps(const Tiling&)> sweeps;
    /// The operand whose finished tiles are the result. The others' are only checked.
    std::optional<int> result = 0;
    /// If set, the column of the result that each of an inverse's or a solution's becomes, once all pivots
    /// are known.
    std::function<std::span<const Index>()> places = {};
    /// Whether its last sweep runs on the host.
    bool finishes_on_host = false;
    /// Tells its checkpoints from those of other jobs on the same operands.
    std::string variant = {};

    std::vector<Home> homes = {}; ///< of the first operands; the rest have their own
    /// If set, the panels' home is on this GPU, which does all the work.
    Card* card = nullptr;
    Holding holding = Holding::any;
    Medium medium = Medium::memory;
    bool checkpoint = false; ///< sweeps are kept in the scratch store, even if they would fit
    Index reader_bytes = 0;  ///< that each reading thread needs

    bool is_in_place(int operand) const {
        return operand < std::ssize(homes) && homes[operand] == Home::in_place;
    }
    bool is_all_in_place() const { return bytes_in(Home::own) == 0; }
    /// In each rank's host memory, if all tiles have fixed places.
    Index bytes_in(Home home, Index width = 1, int ranks = 1) const;
};

} // namespace tileinv
