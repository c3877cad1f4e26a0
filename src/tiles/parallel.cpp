#include "tiles/parallel.hpp"

#include <atomic>
#include <future>

namespace tileinv {

void parallel_for(int threads, Index count, const std::function<void(Index)>& body) {
    std::atomic<Index> next = 0;
    const auto work = [&] {
        try {
            for (Index index = next++; index < count; index = next++) {
                body(index);
            }
        } catch (...) {
            next = count;
            throw;
        }
    };
    std::vector<std::future<void>> helpers;
    for (Index helper = 1; helper < std::min<Index>(threads, count); ++helper) {
        helpers.push_back(std::async(std::launch::async, work));
    }
    work();
    for (auto& helper : helpers) {
        helper.get();
    }
}

} // namespace tileinv
