#include "engine/memory_plan.h"

#include <algorithm>

#include "stoker/base/random.h"
#include "support/support.h"

namespace stoker::test {

TEST_CASE("blocks that live together never overlap, and the arena stays near the least possible") {
    for (uint64_t seed = 0; seed < 50; ++seed) {
        Random random(seed);
        std::vector<MemoryBlock> blocks(60);
        std::vector<size_t> alive(130);
        for (MemoryBlock& block : blocks) {
            const int first = random.between(0, 99);
            block = {1 + random.below(100000), first, first + random.between(0, 29)};
            for (int step = first; step <= block.last_step; ++step) alive[step] += block.bytes;
        }
        const size_t arena = place_blocks(blocks);
        int faults = 0;
        for (const MemoryBlock& a : blocks) {
            faults += a.offset % kBlockAlignment != 0 || a.offset + a.bytes > arena ? 1 : 0;
            for (const MemoryBlock& b : blocks) {
                const bool together = &a != &b && a.first_step <= b.last_step && b.first_step <= a.last_step;
                faults += together && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes ? 1 : 0;
            }
        }
        CHECK(faults == 0);
        CHECK(arena < *std::max_element(alive.begin(), alive.end()) * 5 / 4);
    }
}

}  // namespace stoker::test
