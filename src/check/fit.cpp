#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "check/parts.h"
#include "stoker/base/process.h"
#include "stoker/check/anchor_fit.h"

namespace stoker {
namespace {

/// An object is too small if it is thinner than this, or spans less than half a cell of the finest grid.
constexpr float kLeastPixels = 2;
/// From this size on, in pixels, no object counts as small, however coarse the grid.
constexpr float kEnoughPixels = 8;
/// The anchors fit badly if the mean of each box's best IoU is below the first, or many are below the second.
constexpr double kLeastMeanIou = 0.45, kPoorIou = 0.25, kManyBoxes = 0.2;

/// The pixels that the whole picture takes as the network sees it.
Box extent_in_input(const NetSettings& net, Size image) {
    if (net.augment.tile)
        return {0, 0, net.augment.tile_scale * image.width, net.augment.tile_scale * image.height};
    const auto width = static_cast<float>(net.width), height = static_cast<float>(net.height);
    if (!net.augment.letter_box || image.width == 0) return {0, 0, width, height};
    const float scale = std::min(width / image.width, height / image.height);
    return {0, 0, scale * image.width, scale * image.height};
}

/// The most boxes that one sample of this image has. With tiles, that is about the fullest of a grid of them.
size_t most_in_a_sample(const NetSettings& net, std::span<const Truth> truths, const Box& extent) {
    if (!net.augment.tile) return truths.size();
    std::map<std::pair<int, int>, size_t> counts;
    size_t most = 0;
    for (const Truth& truth : truths) {
        const std::pair tile(static_cast<int>(truth.box.x * extent.w / net.width),
                             static_cast<int>(truth.box.y * extent.h / net.height));
        most = std::max(most, ++counts[tile]);
    }
    return most;
}

struct Heads {
    std::vector<Anchor> anchors;  ///< Those in use, in pixels.
    std::vector<bool> in_a_mask;  ///< For each anchor of the first list.
    int first = -1;               ///< The first head that has anchors.
    float finest_cell = INFINITY;

    explicit Heads(const Model& model) {
        for (size_t i = 0; i < model.heads.size(); ++i) {
            const HeadGrid grid = model.grid(i);
            finest_cell = std::min(finest_cell, static_cast<float>(grid.input_width) / grid.columns);
            if (model.head(i).anchors() == nullptr) continue;
            const AnchorHead& head = *model.head(i).anchors();
            if (first < 0) in_a_mask.resize(head.anchor_count);
            if (first < 0) first = static_cast<int>(i);
            for (int slot = 0; slot < head.mask_count; ++slot) {
                const Box anchor = anchor_box(head, grid, head.mask[slot]);
                anchors.push_back({anchor.w * grid.input_width, anchor.h * grid.input_height});
                if (head.mask[slot] < std::ssize(in_a_mask)) in_a_mask[head.mask[slot]] = true;
            }
        }
    }
};

struct BoxSizes {
    std::vector<Anchor> all, learnable;
    std::vector<Box> extents;  ///< With tiles, that of each box's picture.
};

struct Fit {
    double mean_iou = 0, poor_share = 0;

    Fit(std::span<const Anchor> boxes, std::span<const Anchor> anchors) {
        for (const Anchor box : boxes) {
            const float best = best_iou(box, anchors);
            mean_iou += best;
            poor_share += best < kPoorIou ? 1 : 0;
        }
        mean_iou /= std::ssize(boxes);
        poor_share /= std::ssize(boxes);
    }

    bool is_good() const { return mean_iou >= kLeastMeanIou && poor_share <= kManyBoxes; }
};

/// Tries out what calc_anchors would find, and gives the command and the edits that end the finding.
std::string anchor_advice(const Model& model, const std::string& data, const Heads& heads,
                          const BoxSizes& boxes) {
    constexpr size_t kSample = 10'000;
    std::vector<Anchor> sample;
    for (size_t i = 0; i < boxes.all.size(); i += 1 + boxes.all.size() / kSample)
        sample.push_back(boxes.all[i]);
    const AnchorHead& head = *model.head(heads.first).anchors();
    const int listed = head.anchor_count;
    int count = listed;
    std::vector<Anchor> anchors = fit_anchors(sample, count, 0).anchors;
    while (count < kMaxAnchors && !Fit(boxes.learnable, anchors).is_good()) {
        count = std::min(count + 1 + count / 4, kMaxAnchors);
        anchors = fit_anchors(sample, count, 0).anchors;
    }
    std::vector<Anchor> masked;
    for (int i = 0; i < listed; ++i) {
        if (heads.in_a_mask[i]) masked.push_back(anchors[i]);
    }

    // Anchors in cells have no mask.
    const Shape input = model.input_shape();
    Shape units = head.anchors_in_cells ? model.shape_of(model.heads[heads.first]) : input;
    const AugmentSettings& augment = model.net.augment;
    if (augment.tile) {
        // calc_anchors stretches each picture to the size that it is given, so that is a typical photo's.
        std::vector<Box> extents = boxes.extents;
        const auto middle = extents.begin() + std::ssize(extents) / 2;
        std::ranges::nth_element(extents, middle, {}, &Box::area);
        units.width = std::max(1, static_cast<int>(std::lround(middle->w * units.width / input.width)));
        units.height = std::max(1, static_cast<int>(std::lround(middle->h * units.height / input.height)));
    }
    std::string advice = fmt::format(
        "`darknet detector calc_anchors {} -num_of_clusters {} -width {} -height {}{}` finds better ones. "
        "Put them in every head",
        shell_word(data), count, units.width, units.height,
        augment.letter_box && !augment.tile ? " -letter_box" : "");
    if (count == listed && Fit(boxes.learnable, masked).is_good()) return advice + '.';
    if (count > listed) advice += fmt::format(" with num={}, as {} cannot cover these sizes", count, listed);
    return advice + (head.anchors_in_cells
                         ? ". Then check again for the new filters=."
                         : ". Let the masks name each of them, then check again for the new filters=.");
}

}  // namespace

void check_fit(const CheckInput& input, std::span<const ImageFacts> facts, FaultLog& faults,
               Diagnostics& diagnostics) {
    const Model& model = input.model;
    const Dataset& train = input.train;
    const NetSettings& net = model.net;
    const Heads heads(model);
    const float least_length = std::min(heads.finest_cell / 2, kEnoughPixels);
    const std::string scale = net.augment.tile ? fmt::format("tile_scale={}", net.augment.tile_scale)
                                               : fmt::format("{}x{}", net.width, net.height);
    BoxSizes boxes;
    for (size_t i = 0; i < train.size(); ++i) {
        const std::span<const Truth> truths = train.truths(i);
        if (net.augment.tile && facts[i].size.width == 0) continue;
        const Box extent = extent_in_input(net, facts[i].size);
        if (const size_t most = most_in_a_sample(net, truths, extent);
            std::cmp_greater(most, net.augment.max_boxes)) {
            faults.add(Fault::past_max, train.image_file(i),
                       fmt::format("{} boxes{}, and max={}", most, net.augment.tile ? " in one tile" : "",
                                   net.augment.max_boxes));
        }
        for (const Truth& truth : truths) {
            const Anchor box{truth.box.w * extent.w, truth.box.h * extent.h};
            boxes.all.push_back(box);
            if (net.augment.tile) boxes.extents.push_back(extent);
            if (std::min(box.w, box.h) < kLeastPixels || std::max(box.w, box.h) < least_length) {
                faults.add(
                    Fault::tiny_box, train.image_file(i),
                    fmt::format("class {}, {:.1f}x{:.1f} pixels at {}", truth.class_id, box.w, box.h, scale));
            } else {
                boxes.learnable.push_back(box);
            }
        }
    }
    if (boxes.learnable.empty() || heads.anchors.empty()) return;
    const Fit fit(boxes.learnable, heads.anchors);
    if (fit.is_good()) return;
    warn_of("anchors", model.layers[model.heads.front()].where, diagnostics,
            "the anchors fit the boxes badly: the best IoU is {:.0f}% on average, and below {:.0f}% for "
            "{:.0f}% of the boxes. {}",
            100 * fit.mean_iou, 100 * kPoorIou, 100 * fit.poor_share,
            anchor_advice(model, input.data.train.where.file, heads, boxes));
}

}  // namespace stoker
