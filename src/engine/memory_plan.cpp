#include "engine/memory_plan.h"

#include <algorithm>
#include <vector>

#include "stoker/base/buffer.h"

namespace stoker {

// The largest block first, each into the lowest gap that holds it.
size_t place_blocks(std::span<MemoryBlock> blocks) {
    std::vector<MemoryBlock*> waiting;
    for (MemoryBlock& block : blocks) {
        if (block.bytes > 0 && block.first_step <= block.last_step) waiting.push_back(&block);
    }
    std::ranges::stable_sort(waiting, std::greater(), &MemoryBlock::bytes);

    std::vector<const MemoryBlock*> placed;  // by offset
    size_t arena_bytes = 0;
    for (MemoryBlock* block : waiting) {
        size_t offset = 0;
        for (const MemoryBlock* other : placed) {
            if (other->last_step < block->first_step || block->last_step < other->first_step) continue;
            if (offset + block->bytes <= other->offset) break;
            offset = std::max(offset, round_up(other->offset + other->bytes, kBlockAlignment));
        }
        block->offset = offset;
        placed.insert(std::ranges::upper_bound(placed, offset, {}, &MemoryBlock::offset), block);
        arena_bytes = std::max(arena_bytes, offset + block->bytes);
    }
    return arena_bytes;
}

}  // namespace stoker
