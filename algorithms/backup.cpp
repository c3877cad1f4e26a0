#include "algorithms/backup.hpp"

#include "runtime/on_card.hpp"

namespace tileinv {

// Half the host's budget stays for the job, or a workspace on a card.
bool Backup::would_copy(Block array, const Options& options) {
    if (array.card != nullptr) {
        return array.bytes() <= most_bytes && array.bytes() + most_bytes / 2 <= room_on(*array.card, options);
    }
    return static_cast<std::uint64_t>(array.bytes()) <=
           std::min<std::uint64_t>(options.host_memory.value_or(2 * most_bytes) / 2, most_bytes);
}

Backup::Backup(const Job& job, const Operand& operand, const Matrix* original)
    : array_(operand.array), original_(array_.empty() ? nullptr : original), threads_(job.threads) {
    if (is_whole()) {
        return;
    }
    if (would_copy(array_, job.options)) {
        copy_ = Buffer(array_.rows, array_.columns, array_.type, array_.card);
        keep(operand.is_adjusted() ? array_.columns : 0, threads_); // adjustments are made before the scan
        return;
    }
    if (operand.filled || operand.scale != 1) {
        require_finite_when_adjusted(operand, job);
    }
    given_diagonal_ = Buffer(1, array_.columns, array_.type);
    adjusted_diagonal_ = Buffer(1, array_.columns, array_.type);
    copy(array_.diagonal(), given_diagonal_.block());
}

void Backup::keep(Index end, int threads) {
    const Block kept = is_whole() ? copy_.block() : adjusted_diagonal_.block();
    if (const Span fresh{kept_, std::min(end, kept.columns)}; !fresh.empty()) {
        copy((is_whole() ? array_ : array_.diagonal()).columns_in(fresh), kept.columns_in(fresh), threads);
        kept_ = fresh.end;
    }
}

void Backup::restart(Originals& originals, Op flip) const {
    originals.forget(is_whole() ? 0 : 1);
    if (is_whole()) {
        restore();
    } else {
        mirror(array_, Triangle::upper, {flip == Op::adjoint}, threads_);
        copy(adjusted_diagonal_.block(), array_.diagonal());
    }
}

void Backup::restore() const {
    if (original_ != nullptr) {
        original_->read(0, 0, array_, threads_);
    } else if (!is_whole()) {
        copy(given_diagonal_.block(), array_.diagonal());
    } else if (kept_ > 0) {
        copy(copy_.block().columns_in({0, kept_}), array_.columns_in({0, kept_}), threads_);
    }
}

} // namespace tileinv
