#include "model/heads/anchor_reader.h"

#include <algorithm>
#include <numeric>

#include "stoker/base/text.h"

namespace stoker {
namespace {

void read_anchors(SectionReader& section, int highest_in_mask, AnchorHead& head) {
    Diagnostics& diagnostics = section.diagnostics();
    head.anchor_count = section.integer("num", 1, {1, kMaxAnchors});
    std::vector<float> sizes = section.numbers("anchors");
    if (section.is_refused({"num", "anchors"})) return;
    const Location where = section.where("anchors");
    // Darknet would read past the end of its anchors here; the intent is plain.
    const int listed = static_cast<int>(std::min<size_t>(sizes.size() / 2, kMaxAnchors));
    if (highest_in_mask >= head.anchor_count && highest_in_mask < listed) {
        diagnostics.warn(section.where("num"),
                         "num={} is too few for the mask, so all {} anchors are used. Set num={}.",
                         head.anchor_count, listed, listed);
        head.anchor_count = listed;
    }
    const bool in_cells = head.anchors_in_cells;
    const size_t wanted = 2 * static_cast<size_t>(head.anchor_count);
    if (sizes.size() > wanted) {
        diagnostics.warn(where, "anchors has {} pairs, but num={}: the last ones are unused",
                         static_cast<double>(sizes.size()) / 2, head.anchor_count);
    } else if (sizes.size() < wanted) {
        // A lower num would leave a mask without its anchors.
        diagnostics.warn(
            where, "anchors has {} pairs, but num={}: the missing ones are 0.5 {}. {}",
            static_cast<double>(sizes.size()) / 2, head.anchor_count, in_cells ? "cells" : "pixels",
            highest_in_mask < listed && sizes.size() % 2 == 0 ? fmt::format("You may mean num={}.", listed)
                                                              : "Add them.");
    }
    if (!in_cells && !sizes.empty() && std::ranges::max(sizes) < 4) {
        diagnostics.warn(where,
                         "[yolo] anchors are in pixels, and these are implausibly small. If they are in grid "
                         "cells, multiply them by 32.");
    }
    sizes.resize(wanted, 0.5F);
    if (std::ranges::min(sizes) <= 0) diagnostics.error(where, "an anchor's sides must be above 0");
    for (size_t i = 0; i < wanted; i += 2) head.anchors[i / 2] = {sizes[i], sizes[i + 1]};
}

void read_mask_and_anchors(SectionReader& section, AnchorHead& head) {
    std::vector<int> mask;
    if (!head.anchors_in_cells) mask = section.integers("mask");
    read_anchors(section, mask.empty() ? 0 : std::ranges::max(mask), head);
    if (mask.empty()) {
        mask.resize(head.anchor_count);
        std::iota(mask.begin(), mask.end(), 0);
    }
    if (mask.size() > kMaxAnchors || std::ranges::min(mask) < 0 ||
        std::ranges::max(mask) >= head.anchor_count) {
        if (!section.is_refused({"num", "anchors"})) {
            section.reject("mask", "mask must list anchors from 0 to {}, as num={}", head.anchor_count - 1,
                           head.anchor_count);
        }
        mask.assign(std::min<size_t>(mask.size(), kMaxAnchors), 0);
    }
    head.mask_count = static_cast<int>(mask.size());
    std::ranges::copy(mask, head.mask);
}

YoloRule read_rule(SectionReader& section) {
    YoloRule rule;
    rule.iou_loss = section.choice<BoxLoss>("iou_loss", BoxLoss::mse,
                                            {{"mse", BoxLoss::mse},
                                             {"iou", BoxLoss::iou},
                                             {"giou", BoxLoss::giou},
                                             {"diou", BoxLoss::diou},
                                             {"ciou", BoxLoss::ciou}});
    rule.iou_thresh_kind = section.choice<IouKind>(
        "iou_thresh_kind", IouKind::iou,
        {{"iou", IouKind::iou}, {"giou", IouKind::giou}, {"diou", IouKind::diou}, {"ciou", IouKind::ciou}});
    rule.ignore_thresh = section.number("ignore_thresh", rule.ignore_thresh);
    rule.truth_thresh = section.number("truth_thresh", rule.truth_thresh, kNotNegative);
    rule.iou_thresh = section.number("iou_thresh", rule.iou_thresh);
    rule.iou_normalizer = section.number("iou_normalizer", rule.iou_normalizer, kNotNegative);
    rule.obj_normalizer = section.number("obj_normalizer", rule.obj_normalizer, kNotNegative);
    rule.cls_normalizer = section.number("cls_normalizer", rule.cls_normalizer, kNotNegative);
    rule.max_delta = section.number("max_delta", rule.max_delta, kNotNegative);
    rule.label_smooth_eps = section.number("label_smooth_eps", 0, {0, 1});
    rule.objectness_smooth = section.flag("objectness_smooth");
    return rule;
}

std::vector<float> read_class_weights(SectionReader& section, const AnchorHead& head, float max_delta) {
    const std::vector<int> counts = read_class_counters(section, head.classes);
    if (counts.empty()) return {};
    const auto largest = static_cast<float>(std::max(std::ranges::max(counts), 1));
    std::vector<float> weights;
    weights.reserve(counts.size());
    for (const int count : counts) weights.push_back(std::min(max_delta, largest / std::max(count, 1)));
    return weights;
}

}  // namespace

void read_anchor_keys(SectionReader& section, Model& model, AnchorHead& head) {
    head.classes = read_classes(section, model, head.classes);
    read_mask_and_anchors(section, head);
    read_network_keys(section, model);
}

YoloRule read_yolo_keys(SectionReader& section, Model& model, AnchorLayer& layer) {
    read_anchor_keys(section, model, layer.head);
    layer.head.scale_x_y = section.number("scale_x_y", 1, {0.01F, 100});
    const YoloRule rule = read_rule(section);
    layer.delta_normalizer = section.number("delta_normalizer", 1, kNotNegative);
    layer.class_weights = read_class_weights(section, layer.head, rule.max_delta);
    layer.prior_thresh = rule.iou_thresh;
    read_nms_and_map(section, model);
    return rule;
}

}  // namespace stoker
