#include <algorithm>

#include "eval/html_text.h"
#include "eval/report_parts.h"

namespace stoker {
namespace report {
namespace {

constexpr int kSteps = 100;  // Of recall, and of the threshold.
constexpr const char* kInk = "var(--ink)";
constexpr std::array kColours{"#2f6fed", "#f08c1a", "#10aa6e", "#e8384f",
                              "#9257d6", "#17a9c7", "#d957a8", "#96782d"};

/// The counts at the thresholds 0, 0.01, ... 1.
struct Sweep {
    std::vector<MatchCounts> counts;

    /// The step with the best F1; of several, the middle one. Step 0 is below what was measured.
    std::optional<int> best() const {
        const auto first = std::ranges::max_element(counts.begin() + 1, counts.end(), {}, &MatchCounts::f1);
        if (first->true_positives == 0) return std::nullopt;
        const auto end = std::find_if(first, counts.end(),
                                      [&](const MatchCounts& next) { return next.f1() < first->f1(); });
        return static_cast<int>(first - counts.begin() + (end - first - 1) / 2);
    }

    std::string best_text() const {
        const std::optional<int> step = best();
        return step ? fmt::format("{:.2f}", static_cast<double>(*step) / kSteps) : "&ndash;";
    }
};

Sweep sweep(const MapAccumulator& scores, int class_id) {
    std::array<float, kSteps + 1> thresholds{};
    for (int step = 0; step <= kSteps; ++step) thresholds[step] = static_cast<float>(step) / kSteps;
    return {scores.counts_above(class_id, thresholds)};
}

std::string percent_or_dash(const std::optional<double>& share) {
    return share ? percent(*share) : "&ndash;";
}

std::string bar(double share, const char* colour = "") {
    return fmt::format(R"(<div class="bar {}"><div style="width:{}"></div></div>)", colour, percent(share));
}

std::string section(std::string_view title, std::string_view explanation, std::string_view content) {
    return fmt::format("<section><h2>{}</h2><p>{}</p>\n{}</section>\n", title, explanation, content);
}

class Page {
public:
    explicit Page(const ReportSources& sources) : sources_(sources), result_(sources.scores.result()) {
        all_.counts.resize(kSteps + 1);
        for (int id = 0; id < std::ssize(result_.classes); ++id) {
            sweeps_.push_back(sweep(sources.scores, id));
            for (int step = 0; step <= kSteps; ++step) all_.counts[step] += sweeps_.back().counts[step];
            if (result_.classes[id].counts.truths > 0) labelled_.push_back(id);
        }
    }

    std::string body() const {
        const std::string scope = fmt::format("At a threshold of {:.2f} and an IoU above {:.2f}.",
                                              result_.options.thresh, result_.options.iou_thresh);
        return fmt::format(
                   "<header><h1>Detection report</h1><p><bdi>{}</bdi> with <bdi>{}</bdi> on <bdi>{}</bdi>: "
                   "{} images, {} objects</p></header>\n",
                   html_text(sources_.weights), html_text(sources_.cfg), html_text(sources_.list),
                   result_.images, result_.total.truths) +
               tiles() + "<div class=pair>" +
               section("Precision and recall", "The area under a class's curve is its AP.",
                       precision_plot()) +
               section("Choosing a threshold", threshold_advice(), threshold_plot()) + "</div>" +
               section("What goes wrong", scope, fates()) + coco() +
               section("Classes", scope + " The lowest AP is first.", classes()) +
               section("Confusion matrix",
                       "Rows are labels and columns are detections. The last row holds every false detection "
                       "that "
                       "stands for no missed object. Shades are shares of the row.",
                       confusion_matrix(sources_)) +
               section("Worst images",
                       "Those with the most mistakes; point at a box to see why. A false box on a real "
                       "object means "
                       "that a label is missing.",
                       worst_images(sources_));
    }

private:
    std::string name(int id) const { return html_text(sources_.names[id]); }

    std::string tiles() const {
        std::string html = "<div class=tiles>";
        const auto add = [&](std::string_view title, std::string_view value, std::string_view note) {
            html += fmt::format("<div>{}<b>{}</b><small>{}</small></div>\n", title, value, note);
        };
        const MatchCounts& total = result_.total;
        const size_t classes = result_.classes.size();
        add(fmt::format("mAP@{:.2f}", result_.options.iou_thresh), percent(result_.map),
            labelled_.size() == classes || labelled_.empty()
                ? fmt::format("over {} class{}", classes, classes == 1 ? "" : "es")
                : fmt::format("{} over the {} of {} classes that have labels",
                              percent(result_.map * classes / labelled_.size()), labelled_.size(), classes));
        if (sources_.coco)
            add("mAP@[.5:.95]", percent_or_dash(sources_.coco->figures[CocoResult::kAp]), "by COCO's rules");
        add("Precision", percent(total.precision()),
            fmt::format("{} of {} detections above {:.2f} are correct", total.true_positives,
                        total.true_positives + total.false_positives, result_.options.thresh));
        add("Recall", percent(total.recall()),
            fmt::format("{} of {} objects are found", total.true_positives, total.truths));
        add("Best threshold", all_.best_text(),
            fmt::format("F1 is {:.2f} there, and {:.2f} at {:.2f}", all_.counts[all_.best().value_or(1)].f1(),
                        total.f1(), result_.options.thresh));
        return html + "</div>\n";
    }

    std::string precision_plot() const {
        const bool named = labelled_.size() <= kColours.size();
        Plot content{"recall"};
        Curve mean{"mean", kInk, std::vector<double>(kSteps + 1), 3};
        for (const int id : labelled_) {
            Curve curve{content.curves.empty() ? "each class" : "", "#8a94a655",
                        sources_.scores.precision_curve(id, kSteps + 1), 1};
            if (named) curve = {name(id), kColours[content.curves.size()], curve.values};
            for (int step = 0; step <= kSteps; ++step)
                mean.values[step] += curve.values[step] / std::ssize(labelled_);
            content.curves.push_back(std::move(curve));
        }
        if (labelled_.size() > 1) content.curves.push_back(mean);
        return plot(content);
    }

    std::string threshold_advice() const {
        const std::optional<int> best = all_.best();
        if (!best) return "No detection is correct at any threshold.";
        return fmt::format("<code>-thresh {}</code> gives a precision of {} and a recall of {}.",
                           all_.best_text(), percent(all_.counts[*best].precision()),
                           percent(all_.counts[*best].recall()));
    }

    std::string threshold_plot() const {
        Curve precision{"precision", kColours[0]}, recall{"recall", kColours[1]}, f1{"F1", kInk, {}, 3};
        for (const MatchCounts& counts : all_.counts) {
            // Above the highest score there is no precision, and the line stays where it was.
            const bool any = counts.true_positives + counts.false_positives > 0 || precision.values.empty();
            precision.values.push_back(any ? counts.precision() : precision.values.back());
            recall.values.push_back(counts.recall());
            f1.values.push_back(counts.f1());
        }
        Plot content{"threshold", {precision, recall, f1}};
        if (const std::optional<int> best = all_.best()) content.marker = static_cast<double>(*best) / kSteps;
        return plot(content);
    }

    std::string fates() const {
        struct Row {
            Fate fate;
            const char *name, *colour, *meaning;
        };
        constexpr std::array<Row, 6> kRows{
            {{Fate::correct, "Correct", "good", "The right class, in the right place."},
             {Fate::missed, "Missed", "miss",
              "An object without a correct detection. Are these small, or rare in training?"},
             {Fate::background, "No label", "bad",
              "A detection where nothing is labelled. Is the label missing?"},
             {Fate::loose, "Loose box", "bad",
              "The right class, but too little overlap. Are the labels tight?"},
             {Fate::wrong_class, "Wrong class", "bad", "A good box on an object of another class."},
             {Fate::duplicate, "Duplicate", "bad", "A second box on an object that was found."}}};
        int64_t most = 1;
        for (const Row& row : kRows) most = std::max(most, sources_.mistakes.count(row.fate));
        std::string html = "<div class=scroll><table class=list>\n";
        for (const Row& row : kRows) {
            const int64_t count = sources_.mistakes.count(row.fate);
            html += fmt::format(
                "<tr><td>{}<td><b>{}</b><td style=\"width:30%\">{}<td class=left><small>{}</small>\n",
                row.name, count, bar(static_cast<double>(count) / most, row.colour), row.meaning);
        }
        return html + "</table></div>\n";
    }

    std::string coco() const {
        if (!sources_.coco) return "";
        const auto& figures = sources_.coco->figures;
        std::string rows;
        const auto add = [&](const char* size, CocoResult::Figure precision, CocoResult::Figure recall) {
            rows += fmt::format("<tr><td>{}", size);
            for (const auto& value : {figures[precision], figures[recall]})
                rows += fmt::format("<td><b>{}</b><td style=\"width:28%\">{}\n", percent_or_dash(value),
                                    bar(value.value_or(0)));
        };
        add("Small <small>up to 32&sup2; pixels</small>", CocoResult::kApSmall, CocoResult::kArSmall);
        add("Medium <small>up to 96&sup2; pixels</small>", CocoResult::kApMedium, CocoResult::kArMedium);
        add("Large", CocoResult::kApLarge, CocoResult::kArLarge);
        add("All", CocoResult::kAp, CocoResult::kAr100);
        return section(
            "Object sizes",
            fmt::format(
                "By COCO's rules, over IoUs from 0.50 to 0.95. AP is {} at an IoU of 0.50, and {} at 0.75.",
                percent_or_dash(figures[CocoResult::kAp50]), percent_or_dash(figures[CocoResult::kAp75])),
            "<div class=scroll><table class=list><tr><th>Size<th>AP<th><th>Recall<th>\n" + rows +
                "</table></div>\n");
    }

    std::string classes() const {
        std::vector<int> order = labelled_;
        std::ranges::stable_sort(order, {}, [&](int id) { return result_.classes[id].average_precision; });
        std::string html = fmt::format(
            "<div class=scroll><table class=list><tr><th>Class<th>AP<th>{}<th "
            "class=left>Curve<th>Precision<th>Recall<th>Objects"
            "<th>Correct<th>False<th>Missed<th>Best threshold\n",
            sources_.coco ? "<th>AP@[.5:.95]" : "");
        for (const int id : order) {
            const auto& [ap, counts] = result_.classes[id];
            const bool detected = counts.true_positives + counts.false_positives > 0;
            html += fmt::format(
                "<tr><td><bdi>{}</bdi><td><b>{}</"
                "b><td>{}{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}\n",
                name(id), percent(ap), bar(ap),
                sources_.coco ? "<td>" + percent_or_dash(sources_.coco->classes[id]) : "",
                sparkline(sources_.scores.precision_curve(id, kSteps / 2 + 1)),
                detected ? percent(counts.precision()) : "&ndash;", percent(counts.recall()), counts.truths,
                counts.true_positives, counts.false_positives, counts.false_negatives(),
                sweeps_[id].best_text());
        }
        return html + "</table></div>\n" + unlabelled_classes();
    }

    std::string unlabelled_classes() const {
        std::string chips;
        for (int id = 0; id < std::ssize(result_.classes); ++id) {
            const MatchCounts& counts = result_.classes[id].counts;
            if (counts.truths > 0) continue;
            chips += fmt::format(
                "<span><bdi>{}</bdi>{}</span>", name(id),
                counts.false_positives > 0 ? fmt::format(" <b>{} false</b>", counts.false_positives) : "");
        }
        if (chips.empty()) return "";
        return "<p>These have no label in this set, and count as 0 in Darknet's mAP:</p><p class=chips>" +
               chips + "</p>\n";
    }

    const ReportSources& sources_;
    MapResult result_;
    std::vector<Sweep> sweeps_;
    Sweep all_;
    std::vector<int> labelled_;  ///< The classes that have truths.
};

}  // namespace
}  // namespace report

std::string format_report_page(const ReportSources& sources) {
    return fmt::format(R"(<!DOCTYPE html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Detection report: {}</title>
<style>{}</style>
<body>
{}</body>
</html>
)",
                       html_text(sources.weights), report::style(), report::Page(sources).body());
}

}  // namespace stoker
