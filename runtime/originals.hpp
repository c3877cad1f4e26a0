#pragma once

#include "runtime/operand.hpp"
#include "runtime/tile_memory.hpp"

namespace tileinv {

/// A job's operands, as the scans and the first sweep read them.
class Originals {
public:
    /// Takes whole columns, from column `first` on. Returns false to end the pass.
    using Visitor = std::function<bool(Block columns, Index first)>;

    Originals(Job& job, std::vector<Operand> operands)
        : job_(job), operands_(std::move(operands)), states_(operands_.size()) {}

    /// `plan`, `tiling` and `memory` may be changed in place, as long as `forget` is then called.
    void attach(const Plan& plan, const Tiling& tiling, const TileMemory& memory);
    /// Copies to `folder` each operand that reading `columns` at a time would decompress many times over.
    void restage(Index columns, const fs::path& folder);

    /// Passes over an operand, and returns whether it came to the end. Resident tiles may hold it afterwards.
    bool visit(int operand, const char* phase, const Visitor& visitor);
    /// Into resident tiles on one rank, unless it is there.
    Block load_whole(int operand, const char* phase);
    void load(Index tile, Block into) const;
    bool is_loaded(int operand) const { return states_[operand].loaded || !operands_[operand].array.empty(); }
    /// The resident tiles no longer hold the operands from `first` on.
    void forget(int first = 0);

    /// From now on passes also hash what they read, and `load` checks it.
    void start_hashing();
    std::uint64_t hash();

private:
    struct State {
        bool loaded = false;
        std::unique_ptr<Matrix> restaged;
        std::vector<Index> hashes; ///< of each column
    };

    bool is_whole() const { return plan_->resident && plan_->ranks == 1; }
    const Matrix& source(int operand) const;

    void complete(int operand, Block columns, Index first) const;
    void read(int operand, Index first, Block into) const;

    bool visit_own_tiles(int operand, const char* phase, const Visitor& visitor);
    bool show(int operand, Block columns, Index first, const Visitor& visitor);

    Job& job_;
    std::vector<Operand> operands_;
    std::vector<State> states_;
    const Plan* plan_ = nullptr;
    const Tiling* tiling_ = nullptr;
    const TileMemory* memory_ = nullptr;
};

} // namespace tileinv
