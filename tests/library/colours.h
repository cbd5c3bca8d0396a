#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stoker/base/process.h"
#include "support/support.h"

#if defined(__GLIBC__)
#include <malloc.h>
#endif

namespace stoker::test {

/// colours.cfg says what it finds.
inline std::string colours(const std::string& extension) {
    return to_text(source_path("tests/library/colours." + extension));
}

/// Black, but for a red quarter at the top left and a blue one at the bottom right. `channels` is such as
/// "bgra".
inline std::vector<uint8_t> quarters(int width, int height, std::string_view channels, size_t padding = 0) {
    std::vector<uint8_t> bytes;
    for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x) {
            const bool left = x < width / 2, top = y < height / 2;
            const char lit = left && top ? 'r' : !left && !top ? 'b' : ' ';
            for (const char channel : channels) bytes.push_back(channel == lit || channel == 'a' ? 255 : 0);
        }
        bytes.insert(bytes.end(), padding, 255);
    }
    return bytes;
}

inline std::string quarters_file(int width, int height) {
    const std::vector<uint8_t> bytes = quarters(width, height, "rgb");
    return "P6 " + std::to_string(width) + " " + std::to_string(height) + " 255\n" +
           std::string(bytes.begin(), bytes.end());
}

#if defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define STOKER_COUNTS_HEAP
/// The allocator's own count shows the smallest leak in few calls. STOKER_CALLS asks for more.
template <typename Call>
void check_memory_is_flat(Call call) {
    const auto in_use = [] { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); };
    const int calls = std::stoi(environment_variable("STOKER_CALLS").value_or("1000"));
    for (int i = 0; i < 200; ++i) call();
    const int64_t before = in_use();
    for (int i = 0; i < calls; ++i) call();
    const int64_t growth = in_use() - before;
    MESSAGE("the heap grew by " << growth << " bytes in " << calls << " calls");
    CHECK(growth < 16384);
}
#endif

}  // namespace stoker::test
