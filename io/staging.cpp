#include "io/staging.hpp"

#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <sched.h>
#include <unistd.h>

namespace tileinv {

namespace {

constexpr Index most_bytes = 64 * parallel_grain;

int usable_cpus() {
    cpu_set_t mask;
    return sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 1;
}

Index share_of_memory(const Options& options, std::uint64_t divisor) {
    return static_cast<Index>(
        std::clamp<std::uint64_t>(options.host_memory.value_or(UINT64_MAX) / divisor, 64 << 10, most_bytes));
}

} // namespace

Staging::Staging(const Options& options)
    : options(options), threads(std::max(options.cpus.value_or(usable_cpus()), 1)),
      buffer_bytes(share_of_memory(options, 4)) {}

void Staging::progress(double fraction) {
    if (options.progress && since_progress_.seconds() >= 0.09) {
        since_progress_.lap();
        if (!options.progress({"read", std::min(fraction, 1.0), -1})) {
            throw Cancelled();
        }
    }
}

Spool::Spool(const Options& options)
    : folder_(options.scratch.empty() ? "." : options.scratch), memory_bytes_(share_of_memory(options, 32)) {}

void Spool::expect(Index bytes) {
    if (on_disk_ || bytes <= memory_bytes_) {
        return;
    }
    if (access(folder_.c_str(), W_OK) != 0) {
        fail<ResourceError>(
            "an input has to be decoded into a temporary file, and the folder {} cannot take it "
            "({}): name another with --scratch",
            folder_.string(), std::generic_category().message(errno));
    }
    require_space({{"a decoded copy of an input", folder_ / "tileinv.tmp", bytes}});
    const std::shared_ptr<File> disk = File::temporary(folder_);
    copy_bytes(*file_, *disk, {0, size_});
    file_ = disk;
    on_disk_ = true;
}

void Spool::append(const void* from, Index bytes) {
    expect(size_ + bytes);
    file_->write(size_, from, bytes);
    size_ += bytes;
}

std::unique_ptr<Matrix> staged_copy(const Matrix& matrix, const Options& options) {
    Staging staging(options);
    Spool spool(options);
    spool.expect(matrix.rows * matrix.columns * size_of(matrix.type));
    auto staged = std::make_unique<RawMatrix>(
        MatrixInfo{matrix.rows, matrix.columns, matrix.type, matrix.layout, matrix.label}, spool.file(), 0);
    copy(matrix, *staged, staging.buffer_bytes, staging.threads,
         [&](double fraction) { staging.progress(fraction); });
    return staged;
}

} // namespace tileinv
