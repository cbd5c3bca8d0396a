#include "stoker/base/text_reader.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr uint32_t kReplacement = 0xfffd;

void append_utf8(std::string& text, uint32_t code) {
    if (code < 0x80) {
        text += static_cast<char>(code);
        return;
    }
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) code = kReplacement;
    const int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>((0xff80 >> tail) | (code >> (6 * tail)));
    for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

/// Whether every other byte is mostly 0, from `first` on, and the rest never: UTF-16 without its mark.
bool has_zeros_at(std::string_view bytes, size_t first) {
    const size_t pairs = std::min<size_t>(bytes.size(), 256) / 2;
    size_t zeros = 0;
    for (size_t i = 0; i < pairs; ++i) {
        const auto low = static_cast<uint8_t>(bytes[2 * i + 1 - first]);
        if (bytes[2 * i + first] != 0) continue;
        if (low < '\t') return false;
        ++zeros;
    }
    return bytes.size() % 2 == 0 && 2 * zeros > pairs;
}

bool is_utf8(std::string_view text) {
    for (size_t i = 0; i < text.size();) {
        const auto lead = static_cast<uint8_t>(text[i++]);
        if (lead < 0x80) continue;
        if (lead < 0xc2 || lead > 0xf4) return false;
        const int tail = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
        uint32_t code = lead & (0x3f >> tail);
        for (int k = 0; k < tail; ++k, ++i) {
            if (i == text.size() || (text[i] & 0xc0) != 0x80) return false;
            code = code << 6 | (text[i] & 0x3f);
        }
        const uint32_t least = tail == 1 ? 0x80 : tail == 2 ? 0x800 : 0x10000;
        if (code < least || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
    }
    return true;
}

}  // namespace

void TextDecoder::detect_encoding(std::string_view& bytes) {
    struct Mark {
        std::string_view bytes;
        size_t unit_bytes;
        bool big_endian;
    };
    for (const Mark& mark :
         {Mark{"\xef\xbb\xbf"sv, 1, false}, Mark{"\xff\xfe\0\0"sv, 4, false}, Mark{"\0\0\xfe\xff"sv, 4, true},
          Mark{"\xff\xfe"sv, 2, false}, Mark{"\xfe\xff"sv, 2, true}}) {
        if (!bytes.starts_with(mark.bytes)) continue;
        bytes.remove_prefix(mark.bytes.size());
        unit_bytes_ = mark.unit_bytes;
        big_endian_ = mark.big_endian;
        return;
    }
    big_endian_ = has_zeros_at(bytes, 0);
    unit_bytes_ = big_endian_ || has_zeros_at(bytes, 1) ? 2 : 1;
}

std::string TextDecoder::narrow(std::string_view bytes) {
    const std::string wide = std::exchange(unfinished_, {}).append(bytes);
    const auto unit = [&](size_t at) {
        uint32_t value = 0;
        for (size_t i = 0; i < unit_bytes_; ++i)
            value = value << 8 | static_cast<uint8_t>(wide[at + (big_endian_ ? i : unit_bytes_ - 1 - i)]);
        return value;
    };
    std::string text;
    size_t at = 0;
    for (; at + unit_bytes_ <= wide.size(); at += unit_bytes_) {
        uint32_t code = unit(at);
        if (unit_bytes_ == 2 && (code & 0xfc00) == 0xd800) {
            if (at + 4 > wide.size()) break;
            if (const uint32_t low = unit(at + 2); (low & 0xfc00) == 0xdc00) {
                code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
                at += 2;
            }
        }
        append_utf8(text, code);
    }
    unfinished_ = wide.substr(at);
    return text;
}

void TextDecoder::decode(std::string_view bytes, std::string& text) {
    if (unit_bytes_ == 0) detect_encoding(bytes);
    const std::string narrowed = unit_bytes_ > 1 ? narrow(bytes) : std::string();
    if (unit_bytes_ > 1) bytes = narrowed;

    // A line ends in LF, CR, CR LF, or the CR CR LF of a file that was converted twice. So the second CR of
    // a row is held back until the next byte is known.
    while (!bytes.empty()) {
        if (bytes[0] == '\r') {
            if (++returns_ != 2) text.append(returns_ == 3 ? 2 : 1, '\n');
            bytes.remove_prefix(1);
            continue;
        }
        if (returns_ > 0 && bytes[0] == '\n') {
            bytes.remove_prefix(1);
        } else if (returns_ == 2) {
            text += '\n';
        }
        returns_ = 0;
        const std::string_view plain = bytes.substr(0, bytes.find('\r'));
        text += plain;
        bytes.remove_prefix(plain.size());
    }
}

TextReader::TextReader(const Path& path) : path_(path), file_(open_for_reading(path)) {
    std::setvbuf(file_.get(), nullptr, _IONBF, 0);
}

bool TextReader::read(std::string& text) {
    if (ended_) return false;
    std::array<char, 65536> block;
    const size_t count = std::fread(block.data(), 1, block.size(), file_.get());
    if (std::ferror(file_.get()) != 0) {
        const std::string reason = std::generic_category().message(errno);
        fail("{}: cannot be read: {}", to_text(path_), reason);
    }
    ended_ = count < block.size();
    const size_t start = text.size();
    decoder_.decode({block.data(), count}, text);
    if (text.find('\0', start) != std::string::npos) {
        fail("{}: a text file is expected here, but this one is binary. Check the order of the arguments.",
             to_text(path_));
    }
    return count > 0;
}

std::string read_text(const Path& path, size_t max_bytes, size_t max_line_bytes) {
    TextReader reader(path);
    std::string text;
    size_t line_start = 0;
    for (size_t seen = 0; reader.read(text); seen = text.size()) {
        if (text.size() > max_bytes) {
            fail("{}: the file is longer than the limit of {}. Check that it is the file that you mean.",
                 to_text(path), format_bytes(max_bytes));
        }
        // A block is far shorter than the limit, so only the line that reaches into it can pass that.
        const std::string_view block = std::string_view(text).substr(seen);
        if (seen + std::min(block.find('\n'), block.size()) - line_start > max_line_bytes) {
            fail("{}:{}: the line is longer than the limit of {}. Check that it is the file that you mean.",
                 to_text(path), 1 + std::count(text.data(), text.data() + line_start, '\n'),
                 format_bytes(max_line_bytes));
        }
        if (const size_t last = block.rfind('\n'); last != std::string::npos) line_start = seen + last + 1;
    }
    return text;
}

std::string read_text(const Path& path) {
    return to_valid_utf8(read_text(path, kMaxTextBytes, kMaxLineBytes));
}

std::string normalize_text(std::string_view bytes) {
    std::string text;
    TextDecoder().decode(bytes, text);
    return text;
}

std::string to_valid_utf8(std::string_view text) {
    if (is_utf8(text)) return std::string(text);
    // Windows-1252 is Latin-1 but for these, which start at 0x80.
    constexpr std::u16string_view kPunctuation =
        u"\u20ac\ufffd\u201a\u0192\u201e\u2026\u2020\u2021\u02c6\u2030\u0160\u2039\u0152\ufffd\u017d\ufffd"
        u"\ufffd\u2018\u2019\u201c\u201d\u2022\u2013\u2014\u02dc\u2122\u0161\u203a\u0153\ufffd\u017e\u0178";
    std::string converted;
    for (const char letter : text) {
        const auto code = static_cast<uint8_t>(letter);
        append_utf8(converted, code >= 0x80 && code < 0xa0 ? kPunctuation[code - 0x80] : code);
    }
    return converted;
}

}  // namespace stoker
