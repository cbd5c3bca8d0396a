#include "project/cfg_editor.h"

#include <fmt/core.h>

#include <algorithm>

#include "stoker/base/text.h"

namespace stoker {
namespace {

bool is_comment(std::string_view line) {
    return trim(line).starts_with('#') || trim(line).starts_with(';');
}

auto sets(std::string_view key) {
    return [key](std::string_view line) { return trim(line.substr(0, line.find('='))) == key; };
}

/// Returns where `line` is now.
auto erase_comment_above(std::vector<std::string>& lines, std::vector<std::string>::iterator line) {
    auto first = line;
    while (is_comment(first[-1])) --first;  // the section's name stops it
    return lines.erase(first, line);
}

}  // namespace

CfgEditor::CfgEditor(std::string_view text) {
    for (const std::string_view line : split(text.substr(0, text.find_last_not_of('\n') + 1), '\n')) {
        if (trim(line).starts_with('[')) sections_.emplace_back();
        if (sections_.empty()) {
            heading_.append(line).push_back('\n');
        } else {
            sections_.back().emplace_back(line);
        }
    }
}

std::optional<std::string> CfgEditor::value(size_t section, std::string_view key) const {
    const Lines& lines = sections_.at(section);
    const auto line = std::ranges::find_if(lines, sets(key));
    if (line == lines.end()) return std::nullopt;
    return std::string(trim(std::string_view(*line).substr(line->find('=') + 1)));
}

std::string CfgEditor::comment(size_t section, std::string_view key) const {
    const Lines& lines = sections_.at(section);
    const auto line = std::ranges::find_if(lines, sets(key));
    if (line == lines.end() || !is_comment(line[-1])) return {};
    return std::string(trim(trim(line[-1]).substr(1)));
}

void CfgEditor::set(size_t section, std::string_view key, std::string_view value, std::string_view comment) {
    Lines& lines = sections_.at(section);
    auto line = std::ranges::find_if(lines, sets(key));
    if (line == lines.end()) {
        // The comments at the end belong to the next section.
        while (is_comment(line[-1]) || trim(line[-1]).empty()) --line;
        line = lines.emplace(line);
    }
    *line = fmt::format("{}={}", key, value);
    lines.erase(std::remove_if(line + 1, lines.end(), sets(key)), lines.end());
    if (!comment.empty()) lines.insert(erase_comment_above(lines, line), fmt::format("# {}", comment));
}

void CfgEditor::remove(size_t section, std::string_view key) {
    Lines& lines = sections_.at(section);
    if (const auto line = std::ranges::find_if(lines, sets(key)); line != lines.end())
        erase_comment_above(lines, line);
    std::erase_if(lines, sets(key));
}

std::string CfgEditor::text() const {
    std::string text = heading_;
    for (const Lines& lines : sections_) {
        for (const std::string& line : lines) text.append(line).push_back('\n');
    }
    return text;
}

}  // namespace stoker
