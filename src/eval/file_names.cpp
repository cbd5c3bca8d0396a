#include "eval/file_names.h"

#include <fmt/core.h>

#include <cstdint>
#include <set>
#include <string_view>

#include "stoker/base/text.h"
#include "stoker/base/unicode.h"

namespace stoker {
namespace {

/// Windows takes these for devices, with any extension.
bool is_device_name(std::string_view name) {
    const std::string stem = lower_case(trim(name.substr(0, name.find('.'))));
    const bool is_port = stem.size() == 4 && (stem.starts_with("com") || stem.starts_with("lpt")) &&
                         stem[3] >= '0' && stem[3] <= '9';
    return is_port || stem == "con" || stem == "prn" || stem == "aux" || stem == "nul";
}

}  // namespace

std::vector<std::string> class_name_parts(std::span<const std::string> names) {
    constexpr size_t kLongest = 150;
    std::vector<std::string> parts;
    std::set<std::string> taken;
    for (const std::string& name : names) {
        std::string safe = name.size() > kLongest ? fmt::format("class_{}", parts.size()) : name;
        for (char& letter : safe) {
            if (static_cast<uint8_t>(letter) < ' ' ||
                std::string_view(R"(/\:*?"<>|)").find(letter) != std::string_view::npos)
                letter = '_';
        }
        while (!taken.insert(fold_name(safe)).second) safe += fmt::format("_{}", parts.size());
        parts.push_back(safe);
    }
    return parts;
}

std::vector<std::string> class_folder_names(std::span<const std::string> names) {
    std::vector<std::string> whole;
    for (const std::string& name : names) {
        std::string& safe = whole.emplace_back(to_valid_utf8(name));
        if (safe.empty() || safe.starts_with('.') || is_device_name(safe)) safe.insert(safe.begin(), '_');
        // Windows drops these from the end of a name.
        if (safe.ends_with('.') || safe.ends_with(' ')) safe += '_';
    }
    return class_name_parts(whole);
}

}  // namespace stoker
