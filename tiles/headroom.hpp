// OpenBLAS spins and StarPU aborts if the system refuses them memory or a thread, so the room is found first.
#pragma once

#include "tiles/scalar.hpp"

#include <mutex>
#include <optional>

namespace tileinv {

/// The address space that a thread takes: its stack, and the arena that malloc gives it.
Index thread_address_bytes();

/// What ulimit -v and ulimit -d leave, if either is set.
std::optional<Index> address_space_left();
void require_address_space(Index bytes, const char* purpose);

/// Throws unless `count` more threads can start. While the result is held, our loops start none.
[[nodiscard]] std::unique_lock<std::mutex> room_for_threads(int count);

} // namespace tileinv
