#pragma once

#include "tiles/block.hpp"

namespace tileinv::cuda {

/// A T as device code sees it.
template <class T>
struct alignas(sizeof(T)) Entry {
    static constexpr int count = is_complex_v<T> ? 2 : 1;
    Real<T> parts[count];
};

template <class T>
struct DeviceBlock {
    Entry<T>* data;
    Index stride;

    DeviceBlock(Block block) : data(block.column<Entry<T>>(0)), stride(block.stride) {}
    __device__ Entry<T>& operator()(Index row, Index column) const { return data[row + column * stride]; }
};

} // namespace tileinv::cuda
