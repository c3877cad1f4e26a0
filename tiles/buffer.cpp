#include "tiles/buffer.hpp"

#include "tiles/parallel.hpp"
#include "tiles/text.hpp"

#include <sys/mman.h>

#include <atomic>

namespace tileinv {

namespace {

/// MADV_POPULATE_WRITE, which older headers lack. Older kernels refuse it.
constexpr int populate_for_writing = 23;

bool advise(std::byte* pages, Index bytes, int advice, int threads) {
    // Each call holds up every other thread's mmap, so they are short.
    const std::vector<Span> pieces = split({0, bytes}, 2 * parallel_grain);
    std::atomic<bool> taken = true;
    parallel_for(threads, std::ssize(pieces), [&](Index piece) {
        if (taken && madvise(pages + pieces[piece].begin, pieces[piece].size(), advice) != 0) {
            taken = false;
        }
    });
    return taken;
}

} // namespace

bool populate_pages(std::byte* pages, Index bytes, int threads) {
    return advise(pages, bytes, populate_for_writing, threads);
}

void drop_pages(std::byte* pages, Index bytes, int threads) noexcept {
    try {
        advise(pages, bytes, MADV_DONTNEED, threads);
    } catch (const std::system_error&) {
        madvise(pages, bytes, MADV_DONTNEED); // no thread could start
    }
}

Buffer::Buffer(Index bytes) {
    constexpr Index smallest_mapping = Index{8} << 20;
    if (bytes < smallest_mapping) {
        // glibc does not give a freed block to an aligned request of the same size, so those would pile up.
        const auto whole = std::shared_ptr<std::byte[]>(new std::byte[bytes + cache_line]);
        const auto past = static_cast<Index>(reinterpret_cast<std::uintptr_t>(whole.get()) % cache_line);
        memory_ = std::shared_ptr<std::byte>(whole, whole.get() + (cache_line - past));
        return;
    }
    void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        fail<ResourceError>("could not allocate {} of host memory: lower --host-memory", format_bytes(bytes));
    }
    madvise(mapping, bytes, MADV_HUGEPAGE);
    memory_.reset(static_cast<std::byte*>(mapping), [bytes](std::byte* memory) { munmap(memory, bytes); });
}

Buffer::Buffer(Index rows, Index columns, Scalar type) : Buffer(rows * columns * size_of(type)) {
    block_ = Block::packed(data(), rows, columns, type);
}

} // namespace tileinv
