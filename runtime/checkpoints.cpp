#include "runtime/checkpoints.hpp"

#include "tiles/text.hpp"

namespace tileinv {

using Reduction = Ranks::Reduction;

Checkpoints::Checkpoints(Job& job, const fs::path& path, std::uint64_t job_hash, Pivots& pivots)
    : job_(job), job_hash_(job_hash), pivots_(pivots) {
    job.ranks.together([&] {
        const fs::path beside = path.string() + fmt::format("-{:016x}", job_hash);
        store_ = std::make_unique<Store>(fs::exists(beside) ? beside : path);
        if (store_->path() == path && store_->header() && store_->header()->job != job_hash) {
            store_ = std::make_unique<Store>(beside);
        }
        other_ = store_->path() == beside && fs::exists(path) ? path : fs::path();
    });
    const Store::Header header = store_->header().value_or(Store::Header{});
    has_work_ = store_->header().has_value();
    const bool ours = has_work_ && header.job == job_hash;
    stored_width_ = job.ranks.reduced(Reduction::min, ours ? header.tile_width : 0);
    stored_method_ = ours ? header.structure : "";
}

bool Checkpoints::stored_by(const char* method) const {
    return job_.ranks.reduced(Reduction::min, Index{stored_method_ == method ? 1 : 0}) != 0;
}

Checkpoints::~Checkpoints() {
    if (!has_work_) {
        store_->remove();
    }
}

std::vector<fs::path> Checkpoints::stores_at(const fs::path& path) {
    constexpr std::size_t hash_digits = 16;
    const std::string plain = path.filename();
    std::vector<fs::path> found;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(path), ignored)) {
        const std::string name = entry.path().filename();
        if (name == plain ||
            (name.starts_with(plain + "-") && name.size() == plain.size() + 1 + hash_digits)) {
            found.push_back(entry.path());
        }
    }
    return found;
}

bool Checkpoints::remove_stores_at(const fs::path& path) {
    const std::vector<fs::path> stores = stores_at(path);
    std::error_code ignored;
    std::ranges::for_each(stores, [&](const fs::path& store) { fs::remove(store, ignored); });
    return !stores.empty();
}

Store::Contents Checkpoints::contents(const Sweeps& sweeps, const Tiling& tiling, const Plan& plan,
                                      int rank) {
    Store::Contents all;
    for (const Sweep& sweep : sweeps) {
        all.emplace_back();
        for (Index tile = sweep.tiles(tiling).begin; tile < sweep.tiles(tiling).end; ++tile) {
            if (plan.rank_of(tile) == rank) {
                all.back().push_back(tile);
            }
        }
    }
    return all;
}

void Checkpoints::open(const Sweeps& sweeps, const Tiling& tiling, const Plan& plan, const char* method) {
    const bool is_first = std::exchange(sweeps_, &sweeps) == nullptr;
    tiling_ = &tiling;
    plan_ = &plan;
    const bool had_store = store_->header().has_value();
    const Store::Contents own = contents(sweeps, tiling, plan, job_.ranks.rank);
    bool reused = false;
    job_.ranks.together([&] {
        require_space({{"scratch", path(), Store::bytes_for(tiling, own)}});
        reused =
            store_->open({tiling.height(), plan.width, name(tiling.type()), method, job_hash_}, tiling, own);
        has_work_ = reused;
        store_->reserve();
    });
    if (is_first && !reused && (had_store || spares_another() || store_->was_damaged())) {
        job_.notify(
            fmt::format("starting afresh: the checkpoint {} {}",
                        (store_->was_damaged() || !spares_another() ? path() : other_).string(),
                        store_->was_damaged() ? "is damaged" : "was made from other input or options"));
    }
}

Store::Pivots Checkpoints::pivots_of(Index sweep, Index tile) {
    if (sweep > 0 || (*tiling_)[tile].operand > 0) {
        return {};
    }
    return {pivots_.rows_of((*tiling_)[tile].columns), pivots_.values_of((*tiling_)[tile].columns)};
}

Checkpoint Checkpoints::resume() {
    // Steps count through all sweeps' positions.
    const Index stride = tiling_->count();
    const auto for_each_own = [&](const std::function<void(Index step, Index sweep, Index tile)>& body) {
        for (Index sweep = 0; sweep < std::ssize(*sweeps_); ++sweep) {
            const Span all = (*sweeps_)[sweep].tiles(*tiling_);
            for (Index position = all.begin; position < all.end; ++position) {
                if (const Index tile = (*sweeps_)[sweep].tile_at(*tiling_, position);
                    plan_->rank_of(tile) == job_.ranks.rank) {
                    body(sweep * stride + position, sweep, tile);
                }
            }
        }
    };
    std::ranges::fill(pivots_.rows, 0);
    std::ranges::fill(pivots_.values, 0);
    Index first = std::ssize(*sweeps_) * stride;
    Index damaged = -1;
    std::vector<std::array<Index, 3>> recorded;
    job_.ranks.together([&] {
        for_each_own([&](Index step, Index sweep, Index tile) {
            const Store::State state = store_->state(sweep, tile, pivots_of(sweep, tile));
            damaged = state == Store::State::damaged && step < first ? tile : damaged;
            first = state == Store::State::finished ? first : std::min(first, step);
            if (state != Store::State::absent) {
                recorded.push_back({step, sweep, tile});
            }
        });
    });
    first = job_.ranks.reduced(Reduction::min, first);
    if (damaged = job_.ranks.reduced(Reduction::max, damaged); damaged >= 0) {
        job_.notify(fmt::format("the record of tile {} in the checkpoint is damaged: going back to before it",
                                damaged));
    }
    // Later tiles depend on pivots that may come out otherwise this time.
    job_.ranks.together([&] {
        for (const auto& [step, sweep, tile] : recorded) {
            if (step >= first) {
                store_->withdraw(sweep, tile);
                std::ranges::fill(pivots_of(sweep, tile).rows, 0);
                std::ranges::fill(pivots_of(sweep, tile).values, 0);
            }
        }
        store_->sync();
    });
    job_.ranks.reduce(Reduction::sum, pivots_.rows);
    return first == std::ssize(*sweeps_) * stride ? Checkpoint{first / stride - 1, stride}
                                                  : Checkpoint{first / stride, first % stride};
}

void Checkpoints::keep(Index sweep, Index tile, Block block) {
    store_->record(sweep, tile, store_->write(sweep, tile, block, job_.threads), pivots_of(sweep, tile));
    has_work_ = true;
}

void Checkpoints::load(Index sweep, Index tile, Block into) {
    verify(sweep, tile, store_->read(sweep, tile, into, job_.threads));
}

void Checkpoints::record_output(Index tile, std::uint64_t checksum) {
    store_->record(std::ssize(*sweeps_) - 1, tile, checksum, {});
    has_work_ = true;
}

void Checkpoints::verify_output(Index tile, std::uint64_t checksum) {
    verify(std::ssize(*sweeps_) - 1, tile, checksum);
}

void Checkpoints::verify(Index sweep, Index tile, std::uint64_t checksum) {
    if (checksum != store_->recorded_checksum(sweep, tile)) {
        store_->withdraw(sweep, tile);
        throw DamagedTile(
            fmt::format("tile {} of {} is damaged", tile,
                        sweep + 1 == std::ssize(*sweeps_) ? "the partial output" : path().string()));
    }
}

} // namespace tileinv
