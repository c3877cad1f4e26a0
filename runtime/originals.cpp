#include "runtime/originals.hpp"

#include "io/raw_matrix.hpp"
#include "tiles/adapters.hpp"
#include "tiles/checksum.hpp"
#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

namespace tileinv {

namespace {

/// Large enough to pay for its threads, and small enough to stop within a second.
constexpr Index strip_bytes = 512 * parallel_grain;
/// A pass keeps a few hundred bytes for each.
constexpr Index most_strip_columns = 16384;

std::uint64_t wrapping_sum(std::span<const Index> values) {
    std::uint64_t sum = 0;
    for (const Index value : values) {
        sum += static_cast<std::uint64_t>(value);
    }
    return sum;
}

} // namespace

void Originals::attach(const Plan& plan, const Tiling& tiling, const TileMemory& memory) {
    plan_ = &plan;
    tiling_ = &tiling;
    memory_ = &memory;
}

const Matrix& Originals::source(int operand) const {
    return states_[operand].restaged ? *states_[operand].restaged : *operands_[operand].matrix;
}

void Originals::restage(Index columns, const fs::path& folder) {
    const auto is_wasteful = [&](Index chunk, Index length) {
        return columns < length && 4 * chunk > columns + 3 && columns % chunk != 0;
    };
    for (int operand = 0; operand < std::ssize(operands_) && !is_whole(); ++operand) {
        const Matrix& matrix = source(operand);
        if (is_wasteful(matrix.chunk_columns, matrix.columns) ||
            (operands_[operand].filled && is_wasteful(matrix.chunk_rows, matrix.rows))) {
            std::unique_ptr<Matrix> copied = make_temporary_matrix(matrix, folder);
            // The tiles' memory is still untouched, so the buffer takes its place in the budget.
            copy(matrix, *copied, std::min(memory_->spare_columns(operand).bytes() / 2, strip_bytes),
                 plan_->readers, [&](double fraction) { job_.progress("restage", fraction); });
            copied->sync();
            job_.report.scratch_bytes_written += matrix.rows * matrix.columns * size_of(matrix.type);
            states_[operand].restaged = std::move(copied);
        }
    }
}

void Originals::complete(int operand, Block columns, Index first) const {
    if (operands_[operand].filled && is_hermitian_triangle(job_.options)) {
        make_diagonal_real(source(operand).label, columns, first);
    }
    const double scale = operands_[operand].scale;
    const double limit =
        (is_single(columns.type) ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max()) /
        std::abs(scale);
    const auto overflows = [&](double largest) { return std::isfinite(largest) && largest > limit; };
    if (std::abs(scale) > 1 && std::ranges::any_of(largest_in_columns(columns, job_.threads), overflows)) {
        fail<InputError>("--scale takes {} beyond the range of {}", source(operand).label,
                         name(columns.type));
    }
    multiply_in_place(columns, scale, job_.threads);
    add_shift(columns, first, operands_[operand].shift);
}

void Originals::read(int operand, Index first, Block into) const {
    if (const auto filled = operands_[operand].filled) {
        MirroredMatrix(source(operand), *filled, is_hermitian_triangle(job_.options))
            .read(0, first, into, plan_->readers);
    } else {
        source(operand).read(0, first, into, plan_->readers);
    }
    complete(operand, into, first);
}

Block Originals::load_whole(int operand, const char* phase) {
    const Matrix& matrix = source(operand);
    const Block whole = memory_->operand(operand).block();
    if (std::exchange(states_[operand].loaded, true)) {
        return whole;
    }
    const Index piece_bytes = whole.card != nullptr ? 16 * strip_bytes : strip_bytes;
    const Index chunk_bytes = matrix.chunk_rows * matrix.chunk_columns * size_of(matrix.type);
    for_each_piece(matrix, {0, matrix.rows}, {0, matrix.columns},
                   std::max(piece_bytes, plan_->readers * chunk_bytes), [&](Span rows, Span columns) {
                       job_.progress(phase, 0.8 *
                                                static_cast<double>(columns.begin * matrix.rows +
                                                                    rows.begin * columns.size()) /
                                                static_cast<double>(matrix.rows * matrix.columns));
                       matrix.read(rows.begin, columns.begin, whole(rows, columns), plan_->readers);
                   });
    if (const auto filled = operands_[operand].filled) {
        mirror(whole, *filled, {is_hermitian_triangle(job_.options)}, job_.threads);
    }
    complete(operand, whole, 0);
    return whole;
}

bool Originals::show(int operand, Block columns, Index first, const Visitor& visitor) {
    if (!visitor(columns, first)) {
        return false;
    }
    std::vector<Index>& hashes = states_[operand].hashes;
    parallel_spans(
        job_.threads, hashes.empty() ? 0 : columns.columns, columns.column_bytes(), [&](Span span) {
            for (Index j = span.begin; j < span.end; ++j) {
                hashes[first + j] =
                    static_cast<Index>(checksum(columns.columns_in({j, j + 1}), columns.type, first + j, 1));
            }
        });
    return true;
}

bool Originals::visit_own_tiles(int operand, const char* phase, const Visitor& visitor) {
    const bool loaded = std::exchange(states_[operand].loaded, false);
    std::ranges::fill(states_[operand].hashes, 0);
    const Span tiles = tiling_->tiles_of(operand);
    for (const Span round : split(tiles, plan_->ranks)) {
        bool going = true;
        job_.ranks.together([&] {
            job_.progress(phase,
                          static_cast<double>(round.begin - tiles.begin) / static_cast<double>(tiles.size()));
            if (const Index tile = plan_->first_tile_of(job_.ranks.rank, round.begin); tile < round.end) {
                const Index first = (*tiling_)[tile].columns.begin;
                if (!loaded) {
                    read(operand, first, memory_->spare_block(tile));
                }
                going = show(operand, memory_->spare_block(tile), first, visitor);
            }
        });
        if (job_.ranks.reduced(Ranks::Reduction::min, Index{going ? 1 : 0}) == 0) {
            return false;
        }
    }
    states_[operand].loaded = plan_->resident;
    job_.ranks.reduce(Ranks::Reduction::sum, states_[operand].hashes);
    return true;
}

bool Originals::visit(int operand, const char* phase, const Visitor& visitor) {
    const Matrix& matrix = source(operand);
    const auto fraction = [&](Index column) {
        return static_cast<double>(column) / static_cast<double>(matrix.columns);
    };
    if (matrix.columns == 0) {
        return true;
    }
    if (plan_->ranks > 1) {
        return visit_own_tiles(operand, phase, visitor);
    }

    // What is quick to read is loaded only as the sweeps need it, beside their work.
    const Operand& own = operands_[operand];
    const bool loads =
        is_whole() && (!matrix.quick || own.filled || memory_->operand(operand).block().card != nullptr ||
                       !own.array.empty());
    const Block whole = loads               ? load_whole(operand, phase)
                        : own.is_adjusted() ? Block{}
                                            : own.matrix->host_array_in(tiling_->type());
    const Index most =
        std::clamp<Index>(strip_bytes / (matrix.rows * size_of(tiling_->type())), 1, most_strip_columns);
    Index step = round_up(most, matrix.chunk_columns);
    const Block spare = memory_->spare_columns(operand);
    if (const Index room = spare.columns; whole.empty() && step > room) {
        step = room < matrix.chunk_columns ? room : room / matrix.chunk_columns * matrix.chunk_columns;
    }
    return std::ranges::all_of(
        split({0, matrix.columns}, whole.empty() ? step : (whole.card != nullptr ? 64 : 4) * most),
        [&](Span span) {
            job_.progress(phase, whole.empty() ? fraction(span.begin) : 0.8 + 0.2 * fraction(span.begin));
            const Block strip = whole.empty() ? spare.columns_in({0, span.size()}) : whole.columns_in(span);
            if (whole.empty()) {
                read(operand, span.begin, strip);
            }
            return show(operand, strip, span.begin, visitor);
        });
}

void Originals::load(Index tile, Block into) const {
    const auto [operand, columns, rows] = (*tiling_)[tile];
    read(operand, columns.begin, into);
    const std::vector<Index>& hashes = states_[operand].hashes;
    if (!hashes.empty() && checksum(into, into.type, columns.begin, job_.threads) !=
                               wrapping_sum(std::span(hashes).subspan(columns.begin, columns.size()))) {
        fail<ResourceError>("{} has changed since it was scanned, or was misread, at or after {}",
                            source(operand).label, source(operand).position(0, columns.begin));
    }
}

void Originals::forget(int first) {
    std::ranges::for_each(std::span(states_).subspan(first), [](State& state) { state.loaded = false; });
}

void Originals::start_hashing() {
    for (int operand = 0; operand < std::ssize(operands_); ++operand) {
        states_[operand].hashes.assign(operands_[operand].hash ? 0 : source(operand).columns, 0);
    }
}

std::uint64_t Originals::hash() {
    std::uint64_t all = 0;
    for (std::size_t operand = 0; operand < states_.size(); ++operand) {
        all = checksum(std::as_bytes(std::span(states_[operand].hashes)),
                       all + operands_[operand].hash.value_or(0));
    }
    return all;
}

} // namespace tileinv
