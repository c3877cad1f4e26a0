#pragma once

#include "tiles/block.hpp"

#include <memory>

namespace tileinv {

/// Uninitialised host memory. Large buffers ask for huge pages, which fault and pin much faster.
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(Index bytes);
    Buffer(Index rows, Index columns, Scalar type);

    std::byte* data() const { return memory_.get(); }
    Block block() const { return block_; }
    /// Faults a large block's pages in without touching their values, so others may be filling it.
    void populate(int threads) const;

private:
    std::shared_ptr<std::byte> memory_;
    Block block_;
};

} // namespace tileinv
