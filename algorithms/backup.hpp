#pragma once

#include "tiles/buffer.hpp"
#include "tiles/matrix.hpp"

namespace tileinv {

/// What brings back an array that is inverted in place: for another try, or after a refusal.
class Backup {
public:
    /// A larger array is not copied, since memory is what its owner lacks.
    static constexpr Index most_bytes = Index{1} << 30;

    /// `original`, if there is one, holds the same matrix. Otherwise a copy may take up to `budget` bytes.
    Backup(Block array, const Matrix* original, Index budget);

    Index bytes() const { return copy_.block().bytes(); }
    bool is_whole() const { return original_ != nullptr || bytes() == array_.bytes(); }

    /// Before the columns up to `end` change. It may run beside work that only reads them.
    void keep(Index end, int threads);
    /// Unless it is whole, this restores only the diagonal.
    void restore(int threads) const;
    /// That is enough after a Cholesky sweep, which leaves the upper triangle alone.
    void restore_symmetric(int threads) const;

private:
    Block diagonal() const { return {array_.data, 1, array_.columns, array_.stride + 1, array_.type}; }

    Block array_;
    const Matrix* original_;
    Buffer copy_;
    Buffer diagonal_;
    Index kept_ = 0;
};

} // namespace tileinv
