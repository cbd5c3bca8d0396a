#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/heads/head_keys.h"
#include "stoker/model/detect_layer.h"

namespace stoker {
namespace {

constexpr int kMostBins = 256;

void read_channels(SectionReader& section, Model& model, DetectHead& head) {
    head.classes = read_classes(section, model, head.classes);
    head.objectness = section.flag("objectness");
    head.box_coding = section.choice<BoxCoding>(
        "box_coding", head.box_coding,
        {{"distances", BoxCoding::distances}, {"centre", BoxCoding::centre}, {"center", BoxCoding::centre}});
    const bool has_bins = head.box_coding == BoxCoding::distances;
    head.reg_max = section.integer("reg_max", has_bins ? head.reg_max : 1, {1, kMostBins});
    if (!has_bins && head.reg_max > 1)
        section.reject("reg_max", "box_coding=centre has no bins. Remove this line, or set reg_max=1.");
}

/// By the inverse square root of the counts, and 1 on average, so that the classes' loss keeps its size.
std::vector<float> weigh_classes(std::span<const int> counts) {
    std::vector<float> weights;
    weights.reserve(counts.size());
    for (const int count : counts)
        weights.push_back(count > 0 ? 1 / std::sqrt(static_cast<float>(count)) : 0);
    // A class without objects has nothing to gain, and must not take the weight of the others.
    const auto seen = static_cast<float>(std::ranges::count_if(counts, [](int count) { return count > 0; }));
    const float sum = std::accumulate(weights.begin(), weights.end(), 0.F);
    for (float& weight : weights) weight = weight > 0 ? weight * seen / sum : 1;
    return weights;
}

void check_against_other_scales(SectionReader& section, const Model& model, const DetectLayer& own) {
    std::vector<const Layer*> others;
    for (const int number : model.heads) {
        if (model.layers[number].as<DetectLayer>() != nullptr) others.push_back(&model.layers[number]);
    }
    if (others.empty()) return;
    if (others.size() == kMaxScales) {
        section.diagnostics().error(section.section().where,
                                    "the network is past the limit of {} [detect] layers", kMaxScales);
    }
    const int topk = others[0]->as<DetectLayer>()->topk;
    if (own.topk == topk || section.is_refused({"topk"})) return;
    section.reject("topk",
                   "topk={} here, but {} in the [detect] on line {}. They share out the objects together, so "
                   "give all the same.",
                   own.topk, topk, others[0]->where.line);
}

}  // namespace

// Darknet has no such layer, so it takes the number of [yolo], which is what readers of that line expect.
extern const HeadTraits kDetectTraits{.darknet_type = 28, .has_anchors = false};

KindPointer read_detect(SectionReader& section, Model& model, Layer& /*layer*/) {
    DetectLayer detect;
    read_channels(section, model, detect.head);
    AlignedRule& rule = detect.rule;
    rule.iou_normalizer = section.number("iou_normalizer", rule.iou_normalizer, kNotNegative);
    rule.cls_normalizer = section.number("cls_normalizer", rule.cls_normalizer, kNotNegative);
    rule.dfl_normalizer = section.number("dfl_normalizer", rule.dfl_normalizer, kNotNegative);
    detect.topk = section.integer("topk", detect.topk, {1, kMaxTopK});
    detect.class_weights = weigh_classes(read_class_counters(section, detect.head.classes));
    detect.has_counters = !detect.class_weights.empty();
    detect.class_weights.resize(detect.head.classes, 1);
    read_network_keys(section, model);
    read_nms_and_map(section, model);
    check_against_other_scales(section, model, detect);
    // From biases of 0 every cell would claim every class, with a loss in the thousands.
    model.net.head_priors = true;
    return share(std::move(detect));
}

}  // namespace stoker
