#include "tiles/headroom.hpp"

#include "tiles/text.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace tileinv {

Index thread_address_bytes() {
    constexpr Index arena_bytes = Index{64} << 20;
    pthread_attr_t defaults;
    std::size_t stack_bytes = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &stack_bytes);
    pthread_attr_destroy(&defaults);
    return static_cast<Index>(stack_bytes) + arena_bytes;
}

std::optional<Index> address_space_left() {
    std::optional<Index> left;
    // Each limit, with the field of statm that counts against it.
    for (const auto& [resource, field] : {std::pair{RLIMIT_AS, 0}, std::pair{RLIMIT_DATA, 5}}) {
        rlimit limit{};
        if (getrlimit(resource, &limit) != 0 || !std::in_range<Index>(limit.rlim_cur)) {
            continue;
        }
        std::ifstream statm("/proc/self/statm");
        Index pages = 0;
        for (int index = 0; index <= field; ++index) {
            statm >> pages;
        }
        const Index own = std::max<Index>(static_cast<Index>(limit.rlim_cur) - pages * getpagesize(), 0);
        left = std::min(own, left.value_or(own));
    }
    return left;
}

void require_address_space(Index bytes, const char* purpose) {
    if (const std::optional<Index> left = address_space_left(); left && *left < bytes) {
        fail<ResourceError>(
            "{} need {} of address space, and the limit leaves {}: raise ulimit -v and ulimit -d", purpose,
            format_bytes(bytes), format_bytes(*left));
    }
}

std::unique_lock<std::mutex> room_for_threads(int count) {
    // Other threads may start meanwhile, and one that was joined still counts for a moment.
    constexpr int margin = 4;
    static std::mutex starting;
    std::unique_lock room(starting);
    require_address_space(count * thread_address_bytes(), "the threads");
    std::mutex gate;
    std::vector<std::jthread> trials;
    const std::lock_guard closed(gate);
    try {
        while (count > 0 && std::ssize(trials) < count + margin) {
            trials.emplace_back([&gate] { const std::lock_guard passed(gate); });
        }
    } catch (const std::system_error&) {
        throw ResourceError(current_error().what());
    }
    return room;
}

} // namespace tileinv
