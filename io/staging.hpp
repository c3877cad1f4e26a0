// Values that cannot be read in the order of tiles are decoded once, and kept as plain numbers.
#pragma once

#include "io/raw_matrix.hpp"
#include "tiles/stopwatch.hpp"

namespace tileinv {

/// What one such pass may use. It runs before the job has taken its own memory.
class Staging {
public:
    explicit Staging(const Options& options);

    const Options& options;
    const int threads;
    const Index buffer_bytes; ///< for all threads together

    /// On the calling thread. Throws Cancelled if the user wants to stop.
    void progress(double fraction);

private:
    Stopwatch since_progress_;
};

/// Bytes that are appended and then read. They move from memory to an unnamed scratch file once they are
/// many.
class Spool {
public:
    explicit Spool(const Options& options);

    /// Refuses at once if there is no room for this many in all.
    void expect(Index bytes);
    void append(const void* from, Index bytes);
    Index size() const { return size_; }
    const std::shared_ptr<File>& file() const { return file_; }

private:
    fs::path folder_;
    Index memory_bytes_;
    bool on_disk_ = false;
    Index size_ = 0;
    std::shared_ptr<File> file_ = File::in_memory();
};

/// A copy that can be read in any order.
std::unique_ptr<Matrix> staged_copy(const Matrix& matrix, const Options& options);

} // namespace tileinv
