#pragma once

#include "tiles/block.hpp"

#include <memory>

namespace tileinv {

/// Faults whole pages in without touching their values, so others may be filling them. Returns whether it
/// could.
bool populate_pages(std::byte* pages, Index bytes, int threads);
/// Unmaps their memory. A file keeps its values.
void drop_pages(std::byte* pages, Index bytes, int threads) noexcept;

/// Uninitialised host memory. Large buffers ask for huge pages, which fault and pin much faster.
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(Index bytes);
    Buffer(Index rows, Index columns, Scalar type);
    /// On a card instead, unless that is null.
    Buffer(Index rows, Index columns, Scalar type, Card* card);

    std::byte* data() const { return memory_.get(); }
    Block block() const { return block_; }

private:
    std::shared_ptr<std::byte> memory_;
    Block block_;
};

} // namespace tileinv
