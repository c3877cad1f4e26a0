#pragma once

#include "runtime/originals.hpp"
#include "tiles/text.hpp"

namespace tileinv {

/// What brings back an operand's array, if it is worked in place: for another try, or after a refusal.
class Backup {
public:
    /// A larger array is not copied, since memory is what its owner lacks.
    static constexpr Index most_bytes = Index{1} << 30;
    static bool would_copy(Block array, const Options& options);

    /// `original`, if there is one, holds the same matrix. Refuses bad values that could not be brought back
    /// once the operand's adjustments are made.
    Backup(const Job& job, const Operand& operand, const Matrix* original = nullptr);

    Index bytes() const { return copy_.block().bytes(); }
    bool is_whole() const { return original_ != nullptr || bytes() == array_.bytes(); }
    /// Before the sweeps change the columns up to `end`. It may run beside work that only reads them.
    void keep(Index end, int threads);
    /// For another try. Unless it is whole, that works only after the first sweep of a method that leaves
    /// the upper triangle alone, for a matrix that equals its own `flip`.
    void restart(Originals& originals, Op flip) const;
    /// Unless it is whole, this restores only the diagonal.
    void restore() const;

private:
    Block array_;
    const Matrix* original_;
    int threads_;
    Buffer copy_;
    Buffer given_diagonal_;
    Buffer adjusted_diagonal_;
    Index kept_ = 0;
};

template <class Failure>
[[noreturn]] void add_that_the_array_is_lost(const Failure& failure) {
    fail<Failure>(
        "{}\nThe array was overwritten: one that is over {}, or over half the budget, is not copied. The "
        "out-of-place call, without overwrite_a, keeps it, and can also try other scalings.",
        failure.what(), format_bytes(Backup::most_bytes));
}

} // namespace tileinv
