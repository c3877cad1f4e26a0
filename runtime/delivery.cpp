#include "runtime/delivery.hpp"

#include "tiles/buffer.hpp"
#include "tiles/checksum.hpp"
#include "tiles/parallel.hpp"
#include "tiles/permutation.hpp"
#include "tiles/text.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace tileinv {

namespace {

std::byte* page_of(std::byte* address) {
    return address - reinterpret_cast<std::uintptr_t>(address) % static_cast<std::uintptr_t>(getpagesize());
}

/// Judged by its middle, and only for a large contiguous array.
bool is_untouched(Block array) {
    unsigned char is_resident = 1;
    return array.bytes() >= 8 * parallel_grain && array.bytes() == array.extent_bytes() &&
           mincore(page_of(array.data + array.bytes() / 2), 1, &is_resident) == 0 && (is_resident & 1) == 0;
}

} // namespace

Delivery::Delivery(Job& job, const Destination& destination) : job_(job), destination_(destination) {
    job.ranks.together([&] {
        if (has_file() && job.ranks.rank == 0) {
            require_space(needs());
            destination.file->lock();
        }
    });
}

fs::path Delivery::scratch_folder() const {
    if (!job_.options.scratch.empty()) {
        return job_.options.scratch;
    }
    return has_file() ? folder_of(destination_.file->path()) : ".";
}

fs::path Delivery::store_path(std::uint64_t job_hash, int rank) const {
    std::string name =
        has_file() ? destination_.file->path().filename().string() : fmt::format("{:016x}", job_hash);
    if (has_file() && !job_.options.scratch.empty()) { // outputs in other folders may have the same name
        const std::string whole = fs::weakly_canonical(fs::absolute(destination_.file->path()));
        name += fmt::format(".{:08x}", checksum(std::as_bytes(std::span(whole)), 0) >> 32);
    }
    return scratch_folder() / (name + ".tileinv-scratch" + (rank > 0 ? fmt::format(".{}", rank) : ""));
}

void Delivery::start_reserving(bool mapped) {
    if (has_file() && job_.ranks.rank == 0 && !reserving_.valid()) {
        const int threads = mapped ? job_.threads - job_.threads / 4 : 0;
        reserving_ = job_.beside([file = destination_.file, threads] { return file->reserve(threads); });
    }
    // A result that waits for the verdict would otherwise fault its new array in after all the work.
    if (const Block array = matrix().host_array_in(matrix().type);
        waits() && !reserving_.valid() && is_untouched(array)) {
        reserving_ = job_.beside([array, threads = job_.threads / 2 + 1] {
            std::byte* const first_page = page_of(array.data);
            populate_pages(first_page, array.data + array.bytes() - first_page, threads);
            return Index{0};
        });
    }
}

void Delivery::prepare(bool resident) {
    if (destination_.after_verdict && !resident && !staged_) {
        staged_ = make_temporary_matrix(matrix(), scratch_folder());
        // It is copied out in the pieces that suit the destination.
        staged_->chunk_rows = matrix().chunk_rows;
        staged_->chunk_columns = matrix().chunk_columns;
    }
}

void Delivery::finish_reserving() {
    if (!has_file() || std::exchange(reserved_, true)) {
        return;
    }
    Index offset = 0;
    job_.ranks.together([&] { offset = reserved_offset(); });
    offset = job_.ranks.reduced(Ranks::Reduction::max, offset);
    job_.ranks.together([&] {
        if (job_.ranks.rank > 0) {
            destination_.file->join(offset);
        }
    });
}

void Delivery::keep_partial(bool keep) const {
    if (has_file()) {
        destination_.file->keep_partial(keep);
    }
}

/// Calls `move(place, part, threads)` for each run of columns whose places are consecutive.
template <class Move>
void Delivery::for_each_run(Block columns, const Places& places, const Move& move) const {
    const Block values = columns.rows_in({0, matrix().rows});
    std::vector<Span> runs;
    for (Index j = 0; j < values.columns; ++j) {
        if (j == 0 || places(j) != places(j - 1) + 1) {
            runs.push_back({j, j});
        }
        ++runs.back().end;
    }
    parallel_spans(job_.threads, std::ssize(runs), values.bytes() / std::ssize(runs), [&](Span some) {
        for (const Span run : std::span(runs).subspan(some.begin, some.size())) {
            move(places(run.begin), values.columns_in(run), runs.size() == 1 ? job_.threads : 1);
        }
    });
}

void Delivery::pick_rows(Block columns) const {
    if (picks_rows()) {
        gather_rows(columns, destination_.picked_rows, job_.threads);
    }
}

std::uint64_t Delivery::checksum_of(Block columns) const {
    return checksum(columns.rows_in({0, matrix().rows}), matrix().type, 0, job_.threads);
}

void Delivery::write(Block columns, const Places& places) const {
    reserved_offset();
    Matrix& target = staged_ ? *staged_ : *destination_.matrix;
    const auto write_runs = [&](Block strip, Index first) {
        for_each_run(
            strip, [&](Index j) { return places(first + j); },
            [&](Index place, Block part, int threads) { target.write(0, place, part, threads); });
    };
    if (target.card() != nullptr || !target.array_in(target.type).empty()) {
        write_runs(columns, 0);
    } else {
        through_host(columns, Access::read, job_.threads, write_runs);
    }
}

void Delivery::read_back(Block columns, const Places& places) const {
    for_each_run(columns, places,
                 [&](Index place, Block part, int threads) { matrix().read(0, place, part, threads); });
}

void Delivery::publish() {
    if (staged_) {
        copy(*staged_, *destination_.matrix, 4 * parallel_grain, job_.threads, [](double) {});
    }
    if (!has_file()) {
        return;
    }
    job_.ranks.together([&] {
        if (job_.ranks.rank == 0) {
            if (const std::string remark = destination_.file->publish(&job_.report, job_.threads);
                !remark.empty()) {
                job_.notify(remark);
            }
        }
    });
}

} // namespace tileinv
