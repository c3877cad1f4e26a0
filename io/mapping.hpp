#pragma once

#include "tiles/span.hpp"

#include <memory>

namespace tileinv {

/// The start of a file in a RAM file system, as memory. Writes to one file take turns, but threads can copy
/// into this at once.
class Mapping {
public:
    /// Allocates every page, so that no later copy can fault. Returns null if the kernel cannot, or has no
    /// room.
    static std::unique_ptr<Mapping> of(int descriptor, Index bytes, int threads);
    Mapping(std::byte* data, Index bytes, int threads) : data_(data), bytes_(bytes), threads_(threads) {}
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    std::byte* data() const { return data_; }
    Index bytes() const { return bytes_; }

private:
    std::byte* data_;
    Index bytes_;
    int threads_;
};

} // namespace tileinv
