#include "backend/loss_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "backend/case_run.h"
#include "stoker/math/aligned_loss.h"

namespace stoker {
namespace {

using Table = std::vector<OperationCase>;

void run_slot_loss(CaseRun& r, AnchorHead head, const SlotRule& rule, bool weigh_classes,
                   int64_t images_seen) {
    constexpr int kMaxTruths = 40;
    head.anchor_count = 4;
    head.mask_count = 3;
    std::ranges::copy(std::initializer_list<Anchor>{{8, 9}, {16, 22}, {33, 28}, {60, 70}}, head.anchors);
    std::ranges::copy(std::initializer_list<int>{1, 2, 3}, head.mask);
    if (head.anchors_in_cells) {
        head.anchor_count = 3;
        for (int i = 0; i < 3; ++i) {
            head.anchors[i] = {head.anchors[i + 1].w / 16, head.anchors[i + 1].h / 16};
            head.mask[i] = i;
        }
    }
    std::vector<Truth> truths(size_t{3} * kMaxTruths);
    for (Truth& truth : truths) {
        Random& random = r.random();
        truth = {
            {random.uniform(), random.uniform(), random.uniform(0.03F, 0.5F), random.uniform(0.03F, 0.5F)},
            random.between(0, head.classes - 1)};
    }
    const Extent extent{3, 9, 11, 3 * head.slot_size()};
    const SlotOperands operands{head,
                                {11, 9, 176, 144},
                                weigh_classes ? r.floats(head.classes, 1, 3) : nullptr,
                                r.values(truths),
                                r.values<int32_t>({kMaxTruths, 0, 7}),
                                kMaxTruths,
                                r.settings<int64_t>({images_seen})};
    auto* figures = reinterpret_cast<HeadFigures*>(r.floats(sizeof(HeadFigures) / sizeof(float)));
    const Tensor raw = head.new_coords ? r.fp32_tensor(extent, 0, 1) : r.fp32_tensor(extent);
    r.backend().slot_loss(rule, operands, raw, r.fp32_tensor(extent, NAN, NAN), figures);
}

void add_slot_rows(Table& table) {
    const auto row = [&](const char* name, const AnchorHead& head, const SlotRule& rule, bool weigh_classes,
                         bool quick, int64_t images_seen = kRegionWarmUpImages) {
        table.push_back({fmt::format("yolo loss, {}", name),
                         [=](CaseRun& r) { run_slot_loss(r, head, rule, weigh_classes, images_seen); }, quick,
                         2e-4F});
    };
    row("mse", {.classes = 3}, YoloRule{}, false, false);
    row("ciou", {.classes = 80, .scale_x_y = 1.1F},
        YoloRule{.iou_loss = BoxLoss::ciou, .iou_thresh = 0.2F, .max_delta = 5}, false, true);
    row("more classes than a GPU stages", {.classes = 90}, YoloRule{}, false, false);
    row("giou and class weights", {.classes = 4},
        YoloRule{.iou_loss = BoxLoss::giou, .truth_thresh = 0.6F, .label_smooth_eps = 0.1F}, true, false);
    row("new coordinates", {.classes = 1, .scale_x_y = 2, .new_coords = true, .class_rule = ClassRule::none},
        YoloRule{.iou_loss = BoxLoss::diou, .objectness_smooth = true, .focal_loss = true}, false, false);
    row("dense", {.classes = 3, .scale_x_y = 2}, DenseRule{.iou_thresh = 0.2F}, true, true);
    row("Gaussian", {.classes = 3, .has_uncertainty = true}, GaussianRule{{.max_delta = 20}}, false, true);
    row("Gaussian with giou", {.classes = 80, .has_uncertainty = true},
        GaussianRule{
            {.iou_loss = BoxLoss::giou, .ignore_thresh = 0.3F, .iou_thresh = 0.2F, .objectness_smooth = true},
            0.5F},
        true, false);
    row("region", {.classes = 20, .anchors_in_cells = true, .class_rule = ClassRule::softmax},
        RegionRule{.bias_match = true, .rescore = true, .object_scale = 5}, false, true);
    row("region warming up", {.classes = 90, .anchors_in_cells = true, .class_rule = ClassRule::softmax},
        RegionRule{.focal_loss = true, .coord_scale = 2}, false, false, 64);
}

/// Three scales, and three images: one with `crowd` objects, an empty one, and one with a few.
void run_aligned_loss(CaseRun& r, const DetectHead& head, int topk, int crowd) {
    constexpr int kImages = 3, kWidth = 96, kHeight = 64;
    std::vector<Truth> truths(size_t{kImages} * crowd);
    for (Truth& truth : truths) {
        Random& random = r.random();
        const float size = std::exp(random.uniform(-4, 0));
        truth = {{random.uniform(), random.uniform(), size * random.uniform(0.5F, 1),
                  size * random.uniform(0.5F, 1)},
                 random.between(0, head.classes - 1)};
    }
    AlignedLoss loss{.images = kImages,
                     .topk = topk,
                     .truths = r.values(truths),
                     .truth_counts = r.values<int32_t>({crowd, 0, 5}),
                     .max_truths = crowd};
    for (const int stride : {16, 8, 32}) {
        const HeadGrid grid{kWidth / stride, kHeight / stride, kWidth, kHeight};
        const Extent extent{kImages, grid.rows, grid.columns, head.channels()};
        loss.add({.head = head,
                  .grid = grid,
                  .class_weights = r.floats(head.classes, 0.5F, 2),
                  .raw = r.fp32_tensor(extent, head.reg_max > 1 ? -5 : -1, 2).pixel<float>(0),
                  .delta = r.fp32_tensor(extent, NAN, NAN).pixel<float>(0),
                  .figures = reinterpret_cast<HeadFigures*>(r.floats(sizeof(HeadFigures) / sizeof(float)))});
    }
    loss.workspace = r.workspace(loss.workspace_bytes());
    r.backend().aligned_loss(loss);
}

void add_aligned_rows(Table& table) {
    const auto row = [&](const char* name, const DetectHead& head, int topk, int crowd, bool quick) {
        table.push_back({fmt::format("task-aligned loss, {}", name),
                         [=](CaseRun& r) { run_aligned_loss(r, head, topk, crowd); }, quick, 5e-4F, !quick});
    };
    row("bins", {.classes = 3}, 10, 12, true);
    row("a crowd, odd bins and many classes", {.classes = 131, .reg_max = 5, .objectness = true}, kMaxTopK,
        70, false);
    row("plain distances", {.classes = 1, .reg_max = 1}, 7, 20, false);
    row("centres and objectness", {20, 1, BoxCoding::centre, true}, 10, 20, false);
}

}  // namespace

void add_loss_rows(Table& table) {
    add_slot_rows(table);
    add_aligned_rows(table);
}

}  // namespace stoker
