#pragma once

#include "tiles/block.hpp"

#include <span>

namespace tileinv {

std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed);

/// The sum of the XXH3 hashes of the columns, converted to `type`, each seeded with `seed` plus its index. So
/// the sum over a matrix's tiles does not depend on their width.
std::uint64_t checksum(Block block, Scalar type, std::uint64_t seed, int threads);

} // namespace tileinv
