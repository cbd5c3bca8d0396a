#include <algorithm>

#include "stoker/base/fields.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"
#include "stoker/config/section.h"

namespace stoker {
namespace {

struct Line {
    std::string_view text;
    int number = 0;
};

constexpr size_t kMaxLines = 250'000, kMaxKeys = 1000;

std::vector<Line> meaningful_lines(std::string_view text, const std::string& file, Diagnostics& diagnostics) {
    std::vector<Line> lines;
    for_each_line(text, [&](std::string_view line, int number) {
        line = trim(line);
        if (!line.empty() && line[0] != '#' && line[0] != ';' && lines.size() <= kMaxLines)
            lines.push_back({line, number});
    });
    if (lines.size() <= kMaxLines) return lines;
    diagnostics.error(
        {file, lines.back().number},
        "the file has more than the limit of {} lines. Check that it is the file that you mean.", kMaxLines);
    return {};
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

void add_entry(Section& section, const Line& line, bool keep_blanks, Diagnostics& diagnostics) {
    const Location where{section.where.file, line.number};
    const size_t equals = line.text.find('=');
    if (equals == std::string_view::npos) {
        diagnostics.warn(where, "'{:.60}' is ignored, as it is not key=value. A comment starts with #.",
                         line.text);
        return;
    }
    if (section.entries.size() > kMaxKeys) return;
    const std::string spaced(trim(line.text.substr(equals + 1)));
    Entry entry{without_blanks(line.text.substr(0, equals)), keep_blanks ? spaced : without_blanks(spaced),
                line.number, spaced};
    const auto first = std::ranges::find(section.entries, entry.key, &Entry::key);
    if (entry.value.empty()) {
        diagnostics.warn(where, "{} has no value, so the line is ignored", entry.key);
    } else if (first == section.entries.end()) {
        section.entries.push_back(std::move(entry));
        if (section.entries.size() > kMaxKeys)
            diagnostics.error(where, "more than the limit of {} keys in one section", kMaxKeys);
    } else if (first->value != entry.value) {
        diagnostics.warn(where,
                         "{0:.60}={1:.200} is ignored: line {2} has {0:.60}={3:.200}, and the first wins. To "
                         "use line {4}, "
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
    const std::vector<Line> lines =
        resolve_conflicts(meaningful_lines(text, file, diagnostics), file, diagnostics);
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
            add_entry(sections.back(), line, false, diagnostics);
        }
    }
    return sections;
}

Section parse_key_values(std::string_view text, const std::string& file, Diagnostics& diagnostics) {
    Section section{"", {file, 0}, {}};
    for (const Line& line : resolve_conflicts(meaningful_lines(text, file, diagnostics), file, diagnostics)) {
        if (line.text[0] == '[') {
            diagnostics.error({file, line.number},
                              "a .data file has no sections. If this is the cfg, it goes after "
                              "the .data file on the command line.");
            return {"", {file, 0}, {}};
        }
        add_entry(section, line, true, diagnostics);
    }
    return section;
}

}  // namespace stoker
