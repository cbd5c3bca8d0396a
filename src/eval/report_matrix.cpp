#include <algorithm>

#include "eval/html_text.h"
#include "eval/report_parts.h"

namespace stoker::report {
namespace {

/// More classes than this do not fit a screen.
constexpr size_t kMostClasses = 80, kMostRoomyClasses = 14;
constexpr int kOthers = -2;

/// The classes that occur, or those of them with the most mistakes; then kOthers, if needed, and kNothing.
std::vector<int> matrix_classes(const Mistakes& mistakes) {
    std::map<int, int64_t> errors;
    for (const auto& [cell, count] : mistakes.confusion()) {
        for (const int class_id : {cell.first, cell.second})
            errors[class_id] += cell.first == cell.second ? 0 : count;
    }
    errors.erase(Mistakes::kNothing);
    std::vector<int> classes;
    classes.reserve(errors.size());
    for (const auto& entry : errors) classes.push_back(entry.first);
    if (classes.size() > kMostClasses) {
        std::ranges::stable_sort(classes, [&](int a, int b) { return errors[a] > errors[b]; });
        classes.resize(kMostClasses);
        std::ranges::sort(classes);
        classes.push_back(kOthers);
    }
    classes.push_back(Mistakes::kNothing);
    return classes;
}

std::string commonest_confusions(const ReportSources& sources) {
    constexpr size_t kListed = 6;
    std::vector<std::pair<std::pair<int, int>, int64_t>> pairs;
    for (const auto& entry : sources.mistakes.confusion()) {
        const auto [label, detection] = entry.first;
        if (label != detection && label >= 0 && detection >= 0) pairs.emplace_back(entry);
    }
    if (pairs.empty()) return "<p>No object was taken for another class.</p>\n";
    std::ranges::stable_sort(pairs, [](const auto& a, const auto& b) { return a.second > b.second; });
    pairs.resize(std::min(pairs.size(), kListed));
    std::string html = "<p class=chips>";
    for (const auto& [cell, count] : pairs) {
        html +=
            fmt::format("<span><bdi>{}</bdi> taken for <bdi>{}</bdi> <b>{}</b></span>",
                        html_text(sources.names[cell.first]), html_text(sources.names[cell.second]), count);
    }
    return html + "</p>\n";
}

}  // namespace

std::string confusion_matrix(const ReportSources& sources) {
    const std::vector<int> classes = matrix_classes(sources.mistakes);
    const size_t side = classes.size();
    const auto place = [&](int class_id) {
        const size_t index = std::ranges::find(classes, class_id) - classes.begin();
        return index < side ? index : side - 2;
    };
    std::vector<int64_t> cells(side * side), row_sums(side);
    for (const auto& [cell, count] : sources.mistakes.confusion()) {
        cells[place(cell.first) * side + place(cell.second)] += count;
        row_sums[place(cell.first)] += count;
    }
    const auto name = [&](size_t index, const char* nothing) {
        if (classes[index] >= 0) return html_text(sources.names[classes[index]]);
        return std::string(classes[index] == kOthers ? "(other classes)" : nothing);
    };

    const bool dense = side > kMostRoomyClasses;
    std::string html = commonest_confusions(sources);
    html += fmt::format("<div class=scroll><table class=\"matrix{}\">\n<tr><td>", dense ? " dense" : "");
    for (size_t column = 0; column < side; ++column)
        html += fmt::format("<th scope=col><bdi>{}</bdi>", name(column, "(missed)"));
    for (size_t row = 0; row < side; ++row) {
        html += fmt::format("\n<tr><th scope=row><bdi>{}</bdi>", name(row, "(no label)"));
        for (size_t column = 0; column < side; ++column) {
            const int64_t count = cells[row * side + column];
            html += "<td";
            if (count > 0) {
                const double share = static_cast<double>(count) / row_sums[row];
                const char* colour = row == column ? "good" : column == side - 1 ? "miss" : "bad";
                html += fmt::format(
                    R"html( style="background:rgba(var(--{}),{:.2f})" title="{} &rarr; {}: {}">{})html",
                    colour, 0.15 + 0.6 * share, name(row, "(no label)"), name(column, "(missed)"), count,
                    dense && count > 999 ? fmt::format("{}k", count / 1000) : fmt::format("{}", count));
            } else {
                html += '>';
            }
        }
    }
    return html + "\n</table></div>\n";
}

}  // namespace stoker::report
