#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stoker/base/files.h"

namespace stoker {

// The limits on users' text. docs/datasets.md states them.
constexpr size_t kMaxLineBytes = 1'000'000;
constexpr size_t kMaxTextBytes = 16'000'000;  ///< Of any file but a list or a COCO JSON.
constexpr size_t kMaxListBytes = 2'000'000'000;
constexpr int kMaxNesting = 64;  ///< In JSON, XML and YAML.

/// Turns the bytes of a text into UTF-8 with LF, piece by piece. The first piece decides the encoding.
class TextDecoder {
public:
    void decode(std::string_view bytes, std::string& text);

private:
    void detect_encoding(std::string_view& bytes);
    std::string narrow(std::string_view bytes);

    size_t unit_bytes_ = 0;  ///< 1, 2 or 4; 0 before the first piece.
    bool big_endian_ = false;
    std::string unfinished_;
    size_t returns_ = 0;  ///< How many CRs came last.
};

/// Reads a text file of any length in blocks. All of users' text comes through here.
class TextReader {
public:
    explicit TextReader(const Path& path);

    /// Appends the next block. False at the end. Throws an Error if the file is binary.
    bool read(std::string& text);

private:
    Path path_;
    File file_;
    TextDecoder decoder_;
    bool ended_ = false;
};

/// read_text() with other limits. Bytes that are not UTF-8 stay, as a file's name may hold them.
std::string read_text(const Path& path, size_t max_bytes, size_t max_line_bytes);

/// Text that is not valid UTF-8 is taken for Windows-1252, which Notepad and Excel call ANSI.
std::string to_valid_utf8(std::string_view text);

/// Calls `action(line, number)` for each line, counted from 1.
template <typename Action>
void for_each_line(std::string_view text, const Action& action) {
    for (int number = 1; !text.empty(); ++number) {
        const size_t end = text.find('\n');
        action(text.substr(0, end), number);
        text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
    }
}

}  // namespace stoker
