#include <algorithm>

#include "check/parts.h"

namespace stoker {
namespace {

/// An object is too small if it is thinner than this, or spans less than half a cell of the finest grid.
constexpr float kLeastPixels = 2;
/// From this size on, in pixels, no object counts as small, however coarse the grid.
constexpr float kEnoughPixels = 8;
/// The anchors fit badly if the mean of each box's best IoU is below the first, or many are below the second.
constexpr double kLeastMeanIou = 0.45, kPoorIou = 0.25, kManyBoxes = 0.2;

/// The pixels that the whole picture takes in the network's input.
Box extent_in_input(const NetSettings& net, Size image) {
    const auto width = static_cast<float>(net.width), height = static_cast<float>(net.height);
    if (!net.augment.letter_box || image.width == 0) return {0, 0, width, height};
    const float scale = std::min(width / image.width, height / image.height);
    return {0, 0, scale * image.width, scale * image.height};
}

struct Heads {
    std::vector<Box> anchors;  ///< Those in use, in pixels.
    float finest_cell = INFINITY;

    explicit Heads(const Model& model) {
        for (size_t i = 0; i < model.heads.size(); ++i) {
            const YoloHead& head = model.head(i);
            const Shape shape = model.shape_of(model.heads[i]);
            const HeadGrid grid{shape.width, shape.height, model.net.width, model.net.height};
            finest_cell = std::min(finest_cell, static_cast<float>(grid.input_width) / grid.columns);
            for (int slot = 0; slot < head.mask_count; ++slot) {
                const Box anchor = anchor_box(head, grid, head.mask[slot]);
                anchors.push_back({0, 0, anchor.w * grid.input_width, anchor.h * grid.input_height});
            }
        }
    }

    float best_iou(const Box& box) const {
        float best = 0;
        for (const Box& anchor : anchors) best = std::max(best, iou(anchor, box));
        return best;
    }
};

}  // namespace

void check_fit(const Model& model, const Dataset& train, std::span<const ImageFacts> facts, FaultLog& faults,
               Diagnostics& diagnostics) {
    const NetSettings& net = model.net;
    const Heads heads(model);
    const float least_length = std::min(heads.finest_cell / 2, kEnoughPixels);
    double boxes = 0, iou_sum = 0, poor = 0;
    for (size_t i = 0; i < train.size(); ++i) {
        const std::span<const Truth> truths = train.truths(i);
        if (truths.size() > static_cast<size_t>(net.augment.max_boxes)) {
            faults.add(Fault::past_max, train.image_file(i),
                       fmt::format("{} boxes, and max={}", truths.size(), net.augment.max_boxes));
        }
        const Box extent = extent_in_input(net, facts[i].size);
        for (const Truth& truth : truths) {
            const Box box{0, 0, truth.box.w * extent.w, truth.box.h * extent.h};
            if (std::min(box.w, box.h) < kLeastPixels || std::max(box.w, box.h) < least_length) {
                faults.add(Fault::tiny_box, train.image_file(i),
                           fmt::format("class {}, {:.1f}x{:.1f} pixels at {}x{}", truth.class_id, box.w,
                                       box.h, net.width, net.height));
                continue;
            }
            const float best = heads.best_iou(box);
            ++boxes;
            iou_sum += best;
            poor += best < kPoorIou ? 1 : 0;
        }
    }
    if (iou_sum >= kLeastMeanIou * boxes && poor <= kManyBoxes * boxes) return;
    warn_of("anchors", model.layers[model.heads.front()].where, diagnostics,
            "the anchors fit the boxes badly: the best IoU is {:.0f}% on average, and below {:.0f}% for "
            "{:.0f}% of "
            "the boxes. `darknet detector calc_anchors DATA -num_of_clusters {} -width {} -height {}` finds "
            "better ones.",
            100 * iou_sum / boxes, 100 * kPoorIou, 100 * poor / boxes, model.head(0).anchor_count, net.width,
            net.height);
}

}  // namespace stoker
