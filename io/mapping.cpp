#include "io/mapping.hpp"

#include "tiles/buffer.hpp"

#include <sys/mman.h>

namespace tileinv {

std::unique_ptr<Mapping> Mapping::of(int descriptor, Index bytes, int threads) {
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) {
        return nullptr;
    }
    auto mapping = std::make_unique<Mapping>(static_cast<std::byte*>(data), bytes, threads);
    return populate_pages(mapping->data_, bytes, threads) ? std::move(mapping) : nullptr;
}

Mapping::~Mapping() {
    drop_pages(data_, bytes_, threads_); // munmap would do that on one core
    munmap(data_, bytes_);
}

} // namespace tileinv
