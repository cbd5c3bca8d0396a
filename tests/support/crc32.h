#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace stoker::test {

/// The checksum of zlib and PNG, in which the golden files are given.
inline uint32_t crc32(std::string_view bytes) {
    std::array<uint32_t, 256> table{};
    for (uint32_t i = 0; i < 256; ++i) {
        table[i] = i;
        for (int bit = 0; bit < 8; ++bit)
            table[i] = (table[i] >> 1) ^ ((table[i] & 1) != 0 ? 0xedb88320U : 0);
    }
    uint32_t crc = ~0U;
    for (const char byte : bytes) crc = table[(crc ^ static_cast<uint8_t>(byte)) & 0xff] ^ (crc >> 8);
    return ~crc;
}

}  // namespace stoker::test
