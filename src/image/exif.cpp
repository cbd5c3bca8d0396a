#include "image/exif.h"

#include <algorithm>

#include "stoker/image/codec.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

std::string_view part(std::string_view bytes, size_t offset, size_t length = std::string_view::npos) {
    return bytes.substr(std::min(offset, bytes.size()), length);
}

/// 0 beyond the end.
size_t number(std::string_view bytes, size_t offset, size_t length, bool big_endian = true) {
    const std::string_view digits = part(bytes, offset, length);
    if (digits.size() < length) return 0;
    size_t value = 0;
    for (size_t i = 0; i < length; ++i) {
        value = value << 8 | static_cast<uint8_t>(digits[big_endian ? i : length - 1 - i]);
    }
    return value;
}

std::string_view exif_of_jpeg(std::string_view bytes) {
    constexpr size_t kApp1 = 0xE1, kStartOfScan = 0xDA, kPadding = 0xFF;
    for (size_t at = 2; number(bytes, at, 1) == kPadding;) {
        const size_t marker = number(bytes, at + 1, 1);
        const size_t length = number(bytes, at + 2, 2);
        if (marker == kStartOfScan) break;
        const std::string_view content = part(part(bytes, at + 2, length), 2);
        if (marker == kApp1 && content.starts_with(kExifPrefix)) return content;
        at += marker == kPadding ? 1 : 2 + length;
    }
    return {};
}

std::string_view exif_of_png(std::string_view bytes) {
    for (size_t at = 8; at < bytes.size(); at += 12 + number(bytes, at, 4)) {
        if (part(bytes, at + 4, 4) == "eXIf") return part(bytes, at + 8, number(bytes, at, 4));
    }
    return {};
}

std::string_view exif_of_webp(std::string_view bytes) {
    for (size_t at = 12; at < bytes.size();) {
        const size_t length = number(bytes, at + 4, 4, false);
        if (part(bytes, at, 4) == "EXIF") return part(bytes, at + 8, length);
        at += 8 + length + length % 2;
    }
    return {};
}

size_t orientation_tag(std::string_view exif) {
    constexpr size_t kOrientation = 0x0112, kEntryBytes = 12;
    if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
    const bool big_endian = exif.starts_with("MM");
    if (!big_endian && !exif.starts_with("II")) return 0;
    const std::string_view directory = part(exif, number(exif, 4, 4, big_endian));
    const size_t entries = number(directory, 0, 2, big_endian);
    for (size_t i = 0; i < entries; ++i) {
        const std::string_view entry = part(directory, 2 + i * kEntryBytes);
        if (number(entry, 0, 2, big_endian) == kOrientation) return number(entry, 8, 2, big_endian);
    }
    return 0;
}

}  // namespace

bool is_jpeg(std::string_view bytes) {
    return bytes.starts_with("\xFF\xD8\xFF");
}

Orientation exif_orientation(std::string_view bytes) {
    std::string_view exif;
    if (is_jpeg(bytes)) exif = exif_of_jpeg(bytes);
    if (bytes.starts_with("\x89PNG")) exif = exif_of_png(bytes);
    if (bytes.starts_with("RIFF")) exif = exif_of_webp(bytes);
    switch (orientation_tag(exif)) {
        case 2: return {.flip_x = true};
        case 3: return {.flip_x = true, .flip_y = true};
        case 4: return {.flip_y = true};
        case 5: return {.transpose = true};
        case 6: return {.transpose = true, .flip_x = true};
        case 7: return {.transpose = true, .flip_x = true, .flip_y = true};
        case 8: return {.transpose = true, .flip_y = true};
        default: return {};
    }
}

}  // namespace stoker
