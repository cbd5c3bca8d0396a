#include "stoker/check/mirroring.h"

#include <algorithm>
#include <map>
#include <vector>

#include "stoker/base/text.h"

namespace stoker {
namespace {

using Words = std::vector<std::string>;

Words words_of(std::string_view name) {
    std::string text = lower_case(name);
    std::ranges::replace_if(
        text, [](char letter) { return std::string_view("_-./()").find(letter) != std::string_view::npos; },
        ' ');
    Words words;
    for (const std::string_view word : split(text, ' ')) {
        if (!word.empty()) words.emplace_back(word);
    }
    return words;
}

/// "left" may be part of a word, as in LeftEye. An L on its own is a letter, but not in "hand L".
Words with_left_as_right(Words words) {
    constexpr std::string_view kLeft = "left";
    for (std::string& word : words) {
        if (word == "l" && words.size() > 1) word[0] = 'r';
        if (const size_t at = word.find(kLeft); at != std::string::npos)
            word.replace(at, kLeft.size(), "right");
    }
    return words;
}

}  // namespace

std::optional<std::pair<std::string, std::string>> find_mirrored_classes(std::span<const std::string> names) {
    std::map<Words, const std::string*> by_words;
    for (const std::string& name : names) by_words.emplace(words_of(name), &name);
    for (const auto& [words, name] : by_words) {
        const auto other = by_words.find(with_left_as_right(words));
        if (other != by_words.end() && other->second != name) return std::pair(*name, *other->second);
    }
    return std::nullopt;
}

void warn_of_mirroring(std::span<const std::string> names, const Location& cfg, Diagnostics& diagnostics) {
    const auto pair = find_mirrored_classes(names);
    if (!pair) return;
    diagnostics.add({.where = cfg,
                     .message = fmt::format("training mirrors half of the images, which turns `{}` into `{}` "
                                            "and keeps the label. Add flip=0 to [net].",
                                            pair->first, pair->second),
                     .kind = "mirrored_classes"});
}

}  // namespace stoker
