#pragma once

#include "codelets/cuda/cuda_support.hpp"

#include <span>

namespace tileinv::cuda {

/// Copies between a device and ordinary host memory. Each thread passes pieces through two pinned buffers
/// that stay in its cache, so a few cores nearly fill the link, and nothing has to be pinned first.
class StagedCopy {
public:
    StagedCopy(int device, int threads);
    int threads() const { return static_cast<int>(moved_.size() / 2); }

    // Both return when the copy is done.
    void upload(cudaStream_t stream, Block from, Block to);
    /// With `places`, column j goes to column places[j].
    void download(cudaStream_t stream, Block from, Block to, std::span<const Index> places = {});

private:
    struct Piece;
    template <class Start, class End>
    void for_each_piece(cudaStream_t stream, Block shape, const Start& start, const End& end);

    int device_;
    Owned<std::byte*, cudaFreeHost> buffers_;
    std::vector<Event> moved_;
};

} // namespace tileinv::cuda
