#pragma once

#include "tiles/block.hpp"

#include <functional>
#include <memory>
#include <span>

namespace tileinv {

/// A stored tile failed its checksum. Its record has been withdrawn, so the job can go back to before it.
struct DamagedTile : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Another rank failed, and knows why.
struct PeerFailure : std::exception {};

/// The processes that share a job. This base class is a process on its own.
class Ranks {
public:
    enum class Reduction { sum, max, min };

    Ranks() = default;
    Ranks(const Ranks&) = delete;
    Ranks& operator=(const Ranks&) = delete;
    virtual ~Ranks() = default;

    int rank = 0;
    int count = 1;

    // All ranks call these together.

    virtual void reduce(Reduction /*how*/, std::span<double> /*values*/) {}
    /// Sums wrap around.
    virtual void reduce(Reduction /*how*/, std::span<Index> /*values*/) {}
    /// Runs `work`. If it throws on any rank, all throw the first cause, also out of any call here that
    /// `work` makes. So a job that runs inside one never waits for a rank that has failed.
    virtual void together(const std::function<void()>& work) { work(); }
    /// Messages can travel while the result lives. StarPU must be running.
    virtual std::shared_ptr<void> connect() { return nullptr; }

    template <class T>
    T reduced(Reduction how, T value) {
        reduce(how, std::span(&value, 1));
        return value;
    }

    /// The ranks that give the same `key`, which names something that they have to divide.
    struct Sharers {
        int count;
        int index; ///< of this rank among them
    };
    Sharers sharers(std::uint64_t key) {
        std::vector<Index> keys(count);
        keys[rank] = static_cast<Index>(key);
        reduce(Reduction::sum, keys);
        return {static_cast<int>(std::ranges::count(keys, keys[rank])),
                static_cast<int>(std::count(keys.begin(), keys.begin() + rank, keys[rank]))};
    }

    // Panels travel round the ring of ranks, in the order in which they are sent. Both calls block.

    /// If not `valid`, the next rank's `receive` throws PeerFailure.
    virtual void send(bool /*valid*/, Block /*panel*/, std::span<const Index> /*swaps*/) {}
    virtual void receive(Block /*panel*/, std::span<Index> /*swaps*/) {}
};

} // namespace tileinv
