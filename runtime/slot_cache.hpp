#pragma once

#include "runtime/tile_memory.hpp"

#include <list>
#include <unordered_map>

namespace tileinv {

/// Which tile each slot of one memory holds. It gives up the slot that was used longest ago, since that one's
/// tasks end first, and the transfer into it can start earliest.
class SlotCache {
public:
    struct Entry {
        Slot slot;
        Index tile = -1;
        Span rows = {}; ///< those that are up to date
        bool held = false;
    };

    SlotCache(Slot::Kind kind, int device, Index slots, Token& next_token) {
        for (Index index = 0; index < slots; ++index) {
            by_age_.push_back({.slot = {kind, device, index, next_token++}});
        }
    }

    /// Counts as a use.
    Entry* find(Index tile) {
        const auto found = places_.find(tile);
        if (found == places_.end()) {
            return nullptr;
        }
        by_age_.splice(by_age_.end(), by_age_, found->second);
        return &*found->second;
    }

    /// Finds or makes room for `tile`. `evict` is told of the tile that leaves, while it can still be found.
    Entry& claim(Index tile, const std::function<void(Index)>& evict = {}) {
        if (Entry* entry = find(tile)) {
            return *entry;
        }
        const auto oldest = std::ranges::find(by_age_, false, &Entry::held);
        if (oldest == by_age_.end()) {
            throw std::logic_error("the plan holds more tiles than it has slots");
        }
        if (evict && oldest->tile >= 0) {
            evict(oldest->tile);
        }
        places_.erase(oldest->tile);
        *oldest = {.slot = oldest->slot, .tile = tile};
        places_[tile] = oldest;
        return *find(tile);
    }

    /// For contents that are used only once.
    Slot take_oldest() {
        by_age_.splice(by_age_.end(), by_age_, by_age_.begin());
        return by_age_.back().slot;
    }

    /// Marks a copy as out of date.
    void invalidate(Index tile) {
        if (const auto found = places_.find(tile); found != places_.end()) {
            found->second->rows = {};
        }
    }

private:
    std::list<Entry> by_age_;
    std::unordered_map<Index, std::list<Entry>::iterator> places_;
};

} // namespace tileinv
