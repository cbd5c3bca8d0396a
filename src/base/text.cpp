#include "stoker/base/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "stoker/base/error.h"

namespace stoker {
namespace {

void append_utf8(std::string& text, uint32_t code) {
    if (code < 0x80) {
        text += static_cast<char>(code);
        return;
    }
    const int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>((0xff80 >> tail) | (code >> (6 * tail)));
    for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

std::string utf16_to_utf8(std::string_view bytes, bool big_endian) {
    const auto unit = [&](size_t at) -> uint32_t {
        const auto first = static_cast<uint8_t>(bytes[at]);
        const auto second = static_cast<uint8_t>(bytes[at + 1]);
        return big_endian ? first << 8 | second : second << 8 | first;
    };
    std::string text;
    for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
        uint32_t code = unit(at);
        if ((code & 0xfc00) == 0xd800 && at + 3 < bytes.size()) {
            at += 2;
            code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
        }
        append_utf8(text, code);
    }
    return text;
}

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), size_t{0});
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size(); ++j) {
            const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string normalize_text(std::string_view bytes) {
    std::string converted;
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
        converted = utf16_to_utf8(bytes, bytes[0] == '\xfe');
        bytes = converted;
    }
    if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);

    std::string text;
    text.reserve(bytes.size());
    for (size_t i = 0; i < bytes.size(); ++i) {
        const bool half_of_crlf = bytes[i] == '\r' && i + 1 < bytes.size() && bytes[i + 1] == '\n';
        if (!half_of_crlf) text += bytes[i] == '\r' ? '\n' : bytes[i];
    }
    return text;
}

std::string read_text(const Path& path) {
    std::string text = normalize_text(read_file(path));
    if (text.find('\0') != std::string::npos) {
        fail("{}: a text file is expected here, but this one is binary. Check the order of the arguments.",
             to_text(path));
    }
    return text;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view kBlanks = " \t\r\n\f\v";
    const size_t first = text.find_first_not_of(kBlanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> items;
    for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;
         text.remove_prefix(end + 1)) {
        items.push_back(text.substr(0, end));
    }
    items.push_back(text);
    return items;
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return lower;
}

NumberPrefix parse_number_prefix(std::string_view text) {
    const size_t sign = text.starts_with('+') && !text.starts_with("+-") ? 1 : 0;
    double value = 0;
    const auto [end, error] = std::from_chars(text.data() + sign, text.data() + text.size(), value);
    if (error != std::errc() || !std::isfinite(value)) return {};
    return {value, static_cast<size_t>(end - text.data())};
}

std::optional<double> parse_number(std::string_view text) {
    const NumberPrefix number = parse_number_prefix(text);
    if (number.length == 0 || number.length != text.size()) return std::nullopt;
    return number.value;
}

std::optional<std::string> nearest_word(std::string_view word, std::span<const std::string> candidates) {
    const std::string lower = lower_case(word);
    std::optional<std::string> nearest;
    size_t limit = 2 + word.size() / 4;
    for (const std::string& candidate : candidates) {
        const size_t distance = edit_distance(lower, lower_case(candidate));
        if (distance < limit) {
            limit = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

std::string format_bytes(uint64_t bytes) {
    const auto size = static_cast<double>(bytes);
    if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
    if (size >= 1e6) return fmt::format("{:.0f} MB", size / 1e6);
    return fmt::format("{:.0f} kB", size / 1e3);
}

std::string format_duration(double seconds) {
    if (seconds < 100) return fmt::format("{:.0f} s", seconds);
    const long long minutes = std::llround(seconds / 60);
    if (minutes < 60) return fmt::format("{} min", minutes);
    return fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

}  // namespace stoker
