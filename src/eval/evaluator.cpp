#include "stoker/eval/evaluator.h"

#include <algorithm>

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

}  // namespace

ValidationSet ValidationSet::load(const DataFile& data, const Model& model, Diagnostics& diagnostics) {
    const auto read = [&](const DataPath& list, bool labels_only) {
        const Path path = list.find(diagnostics);
        if (path.empty()) return Dataset();
        return Dataset::load(
            path, {.classes = model.classes, .labels_only = labels_only, .class_map = model.class_map},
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
    ImageLabels labels{.truths = images.truths(image)};
    if (difficult) {
        const std::span<const Truth> listed = truths_at(*difficult, images.list_position(image));
        labels.difficult.assign(listed.begin(), listed.end());
    }
    return labels;
}

MapAccumulator evaluate_share(Predictor& predictor, const ValidationSet& set, ImageCache& cache, Share share,
                              const EvaluationOptions& options) {
    const Model& model = predictor.model();
    MapAccumulator accumulator(model.classes, options.map);
    const auto inspect = [&](const ImageOutput& image) -> FollowUp {
        Detections found = image.detect(kMapRule);
        FollowUp other = options.inspect ? options.inspect(image, found) : nullptr;
        return [&, found = std::move(found), other = std::move(other)] {
            accumulator.add_image(found, set.labels(image.index));
            if (other) other();
        };
    };
    run_pass(predictor, input_format(model), set.images, cache,
             {options.threads, options.loader_threads, options.on_progress, share}, inspect);
    return accumulator;
}

MapResult evaluate(Predictor& predictor, const ValidationSet& set, ImageCache& cache,
                   const EvaluationOptions& options) {
    return evaluate_share(predictor, set, cache, {}, options).result();
}

}  // namespace stoker
