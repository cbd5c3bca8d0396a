#include "stoker/image/baseline_jpeg.h"

#include "image/header.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

constexpr uint64_t kBaselineFrame = 0xC0, kHuffmanTables = 0xC4, kLastFrame = 0xCF, kScan = 0xDA,
                   kQuantizationTables = 0xDB, kAdobe = 0xEE;

bool has_only_byte_tables(std::string_view tables) {
    constexpr size_t kTableBytes = 65;
    for (size_t at = 0; at < tables.size(); at += kTableBytes) {
        if ((tables[at] & 0xF0) != 0) return false;
    }
    return tables.size() % kTableBytes == 0;
}

/// The number of its components, or 0 if it is unusual.
uint64_t plain_components(std::string_view content) {
    FileBytes frame(content);
    const uint64_t count = frame.number(5, 1), luma = frame.number(7, 1);
    if (count == 1) return luma == 0x11 ? count : 0;
    const bool usual = luma == 0x11 || luma == 0x21 || luma == 0x12 || luma == 0x22;
    const bool is_rgb = frame.number(6, 1) == 'R';
    return count == 3 && usual && !is_rgb && frame.number(10, 1) == 0x11 && frame.number(13, 1) == 0x11
               ? count
               : 0;
}

bool is_plain(FileBytes& file) {
    uint64_t components = 0;
    bool has_codes = false;
    for (uint64_t at = 2; file.number(at, 1) == 0xFF; at += 2 + file.number(at + 2, 2)) {
        const uint64_t code = file.number(at + 1, 1), length = file.number(at + 2, 2);
        if (length < 3) return false;
        const std::string_view content = file.part(at + 4, length - 2);
        if (code == kScan) return has_codes && components > 0 && file.number(at + 4, 1) == components;
        if (code == kHuffmanTables) {
            has_codes = true;
        } else if (code >= kBaselineFrame && code <= kLastFrame) {
            if (code != kBaselineFrame || components > 0) return false;
            components = plain_components(content);
            if (components == 0) return false;
        }
        if (code == kQuantizationTables && !has_only_byte_tables(content)) return false;
        // Its last byte is 1 for YCbCr.
        if (code == kAdobe && content.starts_with("Adobe") && content.back() != 1) return false;
    }
    return false;
}

}  // namespace

std::optional<BaselineJpeg> read_baseline_jpeg(std::string_view bytes) {
    FileBytes file(bytes);
    if (!is_jpeg(bytes) || !is_plain(file)) return std::nullopt;
    ImageHeader header;
    try {
        read_header(file, header);
    } catch (const Error&) {
        return std::nullopt;
    }
    if (header.cut_short) return std::nullopt;
    return BaselineJpeg{header.size, header.orientation};
}

}  // namespace stoker
