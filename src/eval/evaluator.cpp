#include "stoker/eval/evaluator.h"

#include <algorithm>
#include <utility>

#include "eval/tile_pass.h"
#include "stoker/engine/image_loss.h"

namespace stoker {
namespace {

/// The labels at a place of a list, which may have lost entries that could not be used.
std::span<const Truth> truths_at(const Dataset& set, size_t position) {
    size_t low = 0, high = set.size();
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (set.list_position(middle) == position) return set.truths(middle);
        if (set.list_position(middle) < position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return {};
}

/// The labels are first moved to where the picture lies in the network's input.
float loss_of(const ImageOutput& image, const Placement& placement, std::span<const Truth> truths) {
    const float share_x = static_cast<float>(placement.fitted.width) / placement.input.width;
    const float share_y = static_cast<float>(placement.fitted.height) / placement.input.height;
    std::vector<Truth> placed(truths.begin(), truths.end());
    for (auto& [box, class_id] : placed) {
        box = {box.x * share_x + (1 - share_x) / 2, box.y * share_y + (1 - share_y) / 2, box.w * share_x,
               box.h * share_y};
    }
    return static_cast<float>(image_loss(image.model, image.heads, image.place, placed).total());
}

/// The mean loss of one image's tiles, which are what training sees.
class TileLoss {
public:
    /// `area` is the part of the picture that the tile shows. A label counts if most of it lies there.
    void add(const Model& model, std::span<const HeadOutput> heads, int place, const Box& area,
             std::span<const Truth> truths) {
        std::vector<Truth> placed;
        for (const auto& [box, class_id] : truths) {
            const Overlap overlap(box, area);
            if (overlap.intersection() <= box.area() / 2) continue;
            const float left = std::max(box.left(), area.left()) - area.left();
            const float top = std::max(box.top(), area.top()) - area.top();
            const Box part{(left + overlap.inner_w / 2) / area.w, (top + overlap.inner_h / 2) / area.h,
                           overlap.inner_w / area.w, overlap.inner_h / area.h};
            placed.push_back({part, class_id});
        }
        sum_ += image_loss(model, heads, place, placed).total();
        ++tiles_;
    }

    /// Starts the next image.
    float take_mean() { return static_cast<float>(std::exchange(sum_, 0) / std::exchange(tiles_, 0)); }

private:
    double sum_ = 0;
    int tiles_ = 0;
};

}  // namespace

ValidationSet ValidationSet::load(const DataFile& data, const Model& model, Diagnostics& diagnostics) {
    const auto read = [&](const DataPath& list, bool labels_only) {
        return Dataset::load(
            data, list, {.classes = model.classes, .labels_only = labels_only, .class_map = model.class_map},
            diagnostics);
    };
    ValidationSet set{.images = read(data.valid, false)};
    if (!set.images.empty() && set.images.truth_count() == 0) {
        diagnostics.warn(data.valid.where, "no image of {} has a label, so the mAP will be 0",
                         data.valid.written);
    }
    if (data.difficult) set.difficult = read(*data.difficult, true);
    return set;
}

ImageLabels ValidationSet::labels(size_t image) const {
    ImageLabels labels{.truths = images.truths(image), .areas = images.areas(image)};
    const std::span<const Truth> ignored = images.ignored(image);
    (images.layout() == Layout::coco ? labels.crowds : labels.difficult)
        .assign(ignored.begin(), ignored.end());
    if (difficult) {
        const std::span<const Truth> listed = truths_at(*difficult, images.list_position(image));
        labels.difficult.insert(labels.difficult.end(), listed.begin(), listed.end());
    }
    return labels;
}

MapAccumulator evaluate_share(Predictor& predictor, const ValidationSet& set, ImageCache& cache, Share share,
                              const EvaluationOptions& options) {
    const Model& model = predictor.model();
    MapAccumulator accumulator(model.classes, options.map);
    TileLoss tile_loss;
    const auto inspect = [&](const ImageOutput& image) -> FollowUp {
        Detections found = image.detect(kMapRule);
        FollowUp other = options.inspect ? options.inspect(image, found) : nullptr;
        std::optional<float> loss;
        if (options.with_loss && image.placement)
            loss = image.tiles != nullptr ? tile_loss.take_mean()
                                          : loss_of(image, *image.placement, set.images.truths(image.index));
        return [&, loss, found = std::move(found), other = std::move(other)] {
            accumulator.add_image(found, set.labels(image.index));
            if (loss) accumulator.add_loss(*loss);
            if (other) other();
        };
    };
    const InputFormat format = input_format(model);
    const HeadRequest request{(options.inspect ? kResultsRule : kMapRule).score_above, options.with_loss};
    const PassOptions pass{options.threads, options.loader_threads, options.on_progress, share, request};
    if (options.with_loss && format.tile_scale > 0) {
        run_tile_pass(predictor, format, set.images, cache, pass, inspect,
                      [&](size_t index, std::span<const HeadOutput> heads, int place, const Box& area) {
                          tile_loss.add(model, heads, place, area, set.images.truths(index));
                      });
    } else {
        run_pass(predictor, format, set.images, cache, pass, inspect);
    }
    return accumulator;
}

MapResult evaluate(Predictor& predictor, const ValidationSet& set, ImageCache& cache,
                   const EvaluationOptions& options) {
    return evaluate_share(predictor, set, cache, {}, options).result();
}

}  // namespace stoker
