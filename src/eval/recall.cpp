#include "stoker/eval/recall.h"

#include <algorithm>

#include "stoker/eval/decode.h"
#include "stoker/eval/nms.h"

namespace stoker {
namespace {

constexpr float kLeastObjectness = 0.001F, kNmsThreshold = 0.4F, kFoundAbove = 0.5F;

}  // namespace

RecallCounts& RecallCounts::operator+=(const RecallCounts& other) {
    images += other.images;
    proposals += other.proposals;
    truths += other.truths;
    found += other.found;
    iou_sum += other.iou_sum;
    return *this;
}

std::vector<Box> propose_boxes(const ImageOutput& image) {
    if (!image.placement) return {};
    Detections found;
    if (image.tiles != nullptr) {
        found = image.detect({kLeastObjectness, kNmsThreshold, true});
    } else {
        found = decode_proposals(image.heads, image.place, *image.placement, kLeastObjectness);
        suppress_overlaps(found, {.threshold = kNmsThreshold});
    }
    std::vector<Box> boxes;
    for (const std::vector<Detection>& claims : found.by_class) {
        for (const Detection& kept : claims) boxes.push_back(found.boxes[kept.box]);
    }
    return boxes;
}

RecallCounts count_recall(std::span<const Box> proposals, std::span<const Truth> truths) {
    RecallCounts counts{.images = 1, .proposals = std::ssize(proposals), .truths = std::ssize(truths)};
    for (const Truth& truth : truths) {
        float best = 0;
        for (const Box& proposal : proposals) best = std::max(best, iou(proposal, truth.box));
        counts.iou_sum += best;
        counts.found += best > kFoundAbove;
    }
    return counts;
}

std::string format_recall_line(const RecallCounts& total) {
    const double percent = total.truths > 0 ? 100.0 / total.truths : 0;
    return fmt::format("{:5} {:5} {:5}\tRPs/Img: {:.2f}\tIOU: {:.2f}%\tRecall:{:.2f}%\n", total.images - 1,
                       total.found, total.truths, static_cast<double>(total.proposals) / total.images,
                       total.iou_sum * percent, total.found * percent);
}

}  // namespace stoker
