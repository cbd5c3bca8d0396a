#pragma once

#include <climits>
#include <cstddef>
#include <span>

namespace stoker {

constexpr size_t kBlockAlignment = 256;

struct MemoryBlock {
    size_t bytes = 0;
    int first_step = INT_MAX, last_step = -1;  ///< Inclusive.
    size_t offset = 0;
};

/// Gives each block an offset, so that no two blocks that are alive at the same step overlap.
/// Returns the size of the arena.
size_t place_blocks(std::span<MemoryBlock> blocks);

}  // namespace stoker
