#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "stoker/base/text_reader.h"

namespace stoker {

/// A JSON string, with its quotes.
inline std::string json_string(std::string_view text) {
    std::string quoted = "\"";
    for (const char c : to_valid_utf8(text)) {
        if (c == '"' || c == '\\') quoted += '\\';
        if (static_cast<unsigned char>(c) < ' ') {
            quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
        } else {
            quoted += c;
        }
    }
    return quoted + '"';
}

}  // namespace stoker
