#include <fmt/core.h>

#include "stoker/base/json_text.h"
#include "stoker/eval/map.h"

namespace stoker {
namespace {

constexpr int kJsonVersion = 1;

std::string json_fields(const MatchCounts& counts) {
    return fmt::format(
        R"("truths": {}, "tp": {}, "fp": {}, "fn": {}, "precision": {}, "recall": {}, "f1": {}, "average_iou": {})",
        counts.truths, counts.true_positives, counts.false_positives, counts.false_negatives(),
        counts.precision(), counts.recall(), counts.f1(), counts.average_iou());
}

}  // namespace

// Scripts parse these lines, so the stray spaces and the tab stay.
std::string format_map_report(const MapResult& result, std::span<const std::string> names) {
    const MapOptions& options = result.options;
    const MatchCounts& total = result.total;
    std::string text =
        fmt::format(" detections_count = {}, unique_truth_count = {}  \n", result.detections, total.truths);
    for (size_t i = 0; i < result.classes.size(); ++i) {
        const auto& [ap, counts] = result.classes[i];
        text += fmt::format("class_id = {}, name = {}, ap = {:.2f}%   \t (TP = {}, FP = {}) \n", i, names[i],
                            100 * ap, counts.true_positives, counts.false_positives);
    }
    text +=
        fmt::format("\n for conf_thresh = {:.2f}, precision = {:.2f}, recall = {:.2f}, F1-score = {:.2f} \n",
                    options.thresh, total.precision(), total.recall(), total.f1());
    text += fmt::format(" for conf_thresh = {:.2f}, TP = {}, FP = {}, FN = {}, average IoU = {:.2f} % \n",
                        options.thresh, total.true_positives, total.false_positives, total.false_negatives(),
                        100 * total.average_iou());
    text += fmt::format("\n IoU threshold = {:2.0f} %, used {} \n", 100 * options.iou_thresh,
                        options.points == 0 ? "Area-Under-Curve for each unique Recall"
                                            : fmt::format("{} Recall-points", options.points));
    text += fmt::format(" mean average precision (mAP@{:.2f}) = {:f}, or {:.2f} % \n", options.iou_thresh,
                        result.map, 100 * result.map);
    return text;
}

std::string format_map_json(const MapResult& result, std::span<const std::string> names,
                            std::string_view coco) {
    const MapOptions& options = result.options;
    std::string text = fmt::format(
        R"({{"version": {}, "map": {}, "iou_thresh": {}, "points": {}, "thresh": {}, "images": {}, )"
        R"("detections": {}, {}, "classes": [)",
        kJsonVersion, result.map, options.iou_thresh, options.points, options.thresh, result.images,
        result.detections, json_fields(result.total));
    for (size_t i = 0; i < result.classes.size(); ++i) {
        const auto& [ap, counts] = result.classes[i];
        text += fmt::format(R"({}{{"id": {}, "name": {}, "ap": {}, {}}})", i > 0 ? ", " : "", i,
                            json_string(names[i]), ap, json_fields(counts));
    }
    return fmt::format("{}]{}{}}}\n", text, coco.empty() ? "" : R"(, "coco": )", coco);
}

}  // namespace stoker
