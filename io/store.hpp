#pragma once

#include "io/raw_matrix.hpp"
#include "tiles/tiling.hpp"

#include <optional>
#include <span>

namespace tileinv {

/// One rank's scratch store. docs/scratch.md describes the format.
class Store {
public:
    static constexpr Index format_version = 1;

    struct Header {
        Index n = 0;
        Index tile_width = 0;
        std::string type;
        std::string structure;
        std::uint64_t job = 0; ///< a hash of the input's values and of the options that shape the result
        bool operator==(const Header&) const = default;
    };

    /// The tiles that each sweep leaves here. The last sweep's go to the output, and have only records.
    using Contents = std::vector<std::vector<Index>>;

    /// Opens or creates the file, and locks it.
    explicit Store(const fs::path& path);
    static Index bytes_for(const Tiling& tiling, const Contents& contents);

    const fs::path& path() const { return file_->path(); }
    /// Of the store that was there, if it could be read.
    const std::optional<Header>& header() const { return header_; }
    bool was_damaged() const { return damaged_; }

    /// Goes on with the stored tiles if `header` is theirs. Otherwise starts afresh, and returns false.
    bool open(const Header& header, const Tiling& tiling, const Contents& contents);
    void reserve() const;
    void remove() const;

    struct Pivots {
        std::span<Index> rows;
        std::span<Complex> values;
    };

    enum class State { absent, finished, damaged };
    /// Also loads a finished tile's pivots.
    State state(Index sweep, Index tile, Pivots pivots) const;
    /// Marks a tile as finished, once all that it stands for is durable.
    void record(Index sweep, Index tile, std::uint64_t checksum, Pivots pivots) const;
    std::uint64_t recorded_checksum(Index sweep, Index tile) const;
    /// Durable after `sync`.
    void withdraw(Index sweep, Index tile) const;
    void sync() const { file_->sync(); }

    /// These move a tile's stored rows, and return their checksum.
    std::uint64_t write(Index sweep, Index tile, Block block, int threads) const;
    std::uint64_t read(Index sweep, Index tile, Block block, int threads) const;

private:
    using Record = std::array<std::uint64_t, 2>;

    bool find_offsets(const Contents& contents, bool create);
    Index record_offset(Index sweep, Index tile) const;
    std::uint64_t seal(Index sweep, Index tile, std::uint64_t checksum, Pivots pivots) const;
    template <class Move>
    std::uint64_t stream(Index sweep, Index tile, Block block, int threads, const Move& move) const;

    std::shared_ptr<File> file_;
    std::unique_ptr<File> direct_;
    std::optional<Header> header_;
    bool damaged_ = false;
    Header current_;
    const Tiling* tiling_ = nullptr;
    Index records_ = 0;
    Index pivot_rows_ = 0;
    Index pivot_values_ = 0;
    std::vector<std::vector<Index>> offsets_;
};

} // namespace tileinv
