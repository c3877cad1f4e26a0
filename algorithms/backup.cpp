#include "algorithms/backup.hpp"

namespace tileinv {

Backup::Backup(Block array, const Matrix* original, Index budget) : array_(array), original_(original) {
    if (original == nullptr && array.bytes() <= std::min(budget, most_bytes)) {
        copy_ = Buffer(array.rows, array.columns, array.type);
    } else {
        diagonal_ = Buffer(1, array.columns, array.type);
        copy(diagonal(), diagonal_.block());
    }
}

void Backup::keep(Index end, int threads) {
    if (const Span fresh{kept_, std::min(end, copy_.block().columns)}; !fresh.empty()) {
        copy(array_.columns_in(fresh), copy_.block().columns_in(fresh), threads);
        kept_ = fresh.end;
    }
}

void Backup::restore(int threads) const {
    if (original_ != nullptr) {
        original_->read(0, 0, array_, threads);
    } else if (is_whole()) {
        copy(copy_.block().columns_in({0, kept_}), array_.columns_in({0, kept_}), threads);
    } else {
        copy(diagonal_.block(), diagonal());
    }
}

void Backup::restore_symmetric(int threads) const {
    if (!is_whole()) {
        mirror(array_, Triangle::upper, threads);
    }
    restore(threads);
}

} // namespace tileinv
