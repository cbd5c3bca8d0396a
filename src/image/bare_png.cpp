#include "image/bare_png.h"

#include <array>
#include <cstdint>

#include "image/file_bytes.h"

namespace stoker {
namespace {

constexpr auto kCrcTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
        uint32_t value = byte;
        for (int bit = 0; bit < 8; ++bit) value = value >> 1 ^ (value % 2 * 0xEDB88320U);
        table[byte] = value;
    }
    return table;
}();

uint32_t crc_of(std::string_view bytes) {
    uint32_t crc = UINT32_MAX;
    for (const char byte : bytes) crc = crc >> 8 ^ kCrcTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
    return ~crc;
}

}  // namespace

std::string bare_png(std::string_view file) {
    constexpr size_t kSignature = 8, kFrame = 12;  // a chunk's length, type and CRC
    FileBytes bytes(file);
    std::string bare(file.substr(0, kSignature));
    bare.reserve(file.size());
    for (uint64_t at = kSignature, length = 0; at + kFrame <= file.size(); at += kFrame + length) {
        length = bytes.number(at, 4);
        const std::string_view type = bytes.part(at + 4, 4);
        const bool is_sound = crc_of(bytes.part(at + 4, 4 + length)) == bytes.number(at + 8 + length, 4);
        const bool is_critical = (type[0] & 0x20) == 0;
        if (is_critical && !is_sound) break;
        // libpng makes grey by the gamma.
        if (is_critical || (is_sound && (type == "gAMA" || type == "sRGB")))
            bare += bytes.part(at, kFrame + length);
        if (type == "IEND") return bare;
    }
    return {};
}

}  // namespace stoker
