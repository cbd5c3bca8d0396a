#include <algorithm>

#include "stoker/base/text.h"
#include "stoker/config/section.h"

namespace stoker {
namespace {

struct Line {
    std::string_view text;
    int number = 0;
};

std::vector<Line> meaningful_lines(std::string_view text) {
    std::vector<Line> lines;
    int number = 0;
    for (std::string_view line : split(text, '\n')) {
        line = trim(line);
        ++number;
        if (!line.empty() && line[0] != '#' && line[0] != ';') lines.push_back({line, number});
    }
    return lines;
}

std::string without_blanks(std::string_view text) {
    std::string packed(text);
    std::erase_if(packed, [](char letter) { return letter == ' ' || letter == '\t'; });
    return packed;
}

/// Keeps the first side of each git conflict. That is safe only if the other side says the same.
std::vector<Line> resolve_conflicts(const std::vector<Line>& lines, const std::string& file,
                                    Diagnostics& diagnostics) {
    std::vector<Line> kept;
    for (size_t i = 0; i < lines.size(); ++i) {
        if (!lines[i].text.starts_with("<<<<<<<")) {
            kept.push_back(lines[i]);
            continue;
        }
        const Location where{file, lines[i].number};
        std::string ours;
        std::string theirs;
        for (++i; i < lines.size() && !lines[i].text.starts_with("======="); ++i) {
            kept.push_back(lines[i]);
            ours += without_blanks(lines[i].text) + '\n';
        }
        for (++i; i < lines.size() && !lines[i].text.starts_with(">>>>>>>"); ++i) {
            theirs += without_blanks(lines[i].text) + '\n';
        }
        if (ours == theirs) {
            diagnostics.warn(where, "merge conflict markers; both sides agree, so just delete the markers");
        } else {
            diagnostics.error(where, "an unresolved merge conflict. Keep one side and delete the markers.");
        }
    }
    return kept;
}

void add_entry(Section& section, const Line& line, Diagnostics& diagnostics) {
    const Location where{section.where.file, line.number};
    const size_t equals = line.text.find('=');
    if (equals == std::string_view::npos) {
        diagnostics.warn(where, "'{:.60}' is ignored, as it is not key=value. A comment starts with #.",
                         line.text);
        return;
    }
    Entry entry{without_blanks(line.text.substr(0, equals)), std::string(trim(line.text.substr(equals + 1))),
                line.number};
    const auto first = std::ranges::find(section.entries, entry.key, &Entry::key);
    if (entry.value.empty()) {
        diagnostics.warn(where, "{} has no value, so the line is ignored", entry.key);
    } else if (first == section.entries.end()) {
        section.entries.push_back(std::move(entry));
    } else if (first->value != entry.value) {
        diagnostics.warn(where,
                         "{0}={1} is ignored: line {2} has {0}={3}, and the first wins. To use line {4}, "
                         "comment out line {2}.",
                         entry.key, entry.value, first->line, first->value, line.number);
    }
}

void report_text_before_sections(const std::vector<Line>& lines, const std::string& file,
                                 Diagnostics& diagnostics) {
    const auto header = std::ranges::find_if(lines, [](const Line& line) { return line.text[0] == '['; });
    if (header == lines.begin()) return;
    const Location where{file, lines[0].number};
    if (header != lines.end() && without_blanks(header->text).starts_with("[net")) {
        diagnostics.error(where, "text before the first section. Delete lines {} to {}.", where.line,
                          header->number - 1);
    } else {
        diagnostics.error(where, "this line is in no section. If the file is a cfg, add [net] above it.");
    }
}

}  // namespace

std::vector<Section> parse_cfg(std::string_view text, const std::string& file, Diagnostics& diagnostics) {
    const std::vector<Line> lines = resolve_conflicts(meaningful_lines(text), file, diagnostics);
    report_text_before_sections(lines, file, diagnostics);

    std::vector<Section> sections;
    for (const Line& line : lines) {
        const std::string packed = without_blanks(line.text);
        if (packed[0] == '[') {
            const Location where{file, line.number};
            const size_t end = std::min(packed.find(']'), packed.size());
            if (end == packed.size() || (end + 1 < packed.size() && packed[end + 1] != '#')) {
                diagnostics.error(where, "'{:.60}' should be a section's name in brackets, alone on its line",
                                  line.text);
            }
            sections.push_back({packed.substr(1, end - 1), where, {}});
        } else if (!sections.empty()) {
            add_entry(sections.back(), {packed, line.number}, diagnostics);
        }
    }
    return sections;
}

Section parse_key_values(std::string_view text, const std::string& file, Diagnostics& diagnostics) {
    Section section{"", {file, 0}, {}};
    for (const Line& line : resolve_conflicts(meaningful_lines(text), file, diagnostics)) {
        if (line.text[0] == '[') {
            diagnostics.error({file, line.number},
                              "a .data file has no sections. If this is the cfg, it goes after "
                              "the .data file on the command line.");
            return {"", {file, 0}, {}};
        }
        add_entry(section, line, diagnostics);
    }
    return section;
}

}  // namespace stoker
