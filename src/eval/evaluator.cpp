#include "stoker/eval/evaluator.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "stoker/base/system.h"
#include "stoker/data/eval_loader.h"
#include "stoker/eval/decode.h"

namespace stoker {
namespace {

constexpr float kScoreThreshold = 0.005F;

/// For each image, the labels that stand at the same place of the `difficult` list. Either list may have
/// lost entries that could not be used.
std::vector<std::span<const Truth>> difficult_truths(const ValidationSet& set) {
    std::vector<std::span<const Truth>> truths(set.images.size());
    if (!set.difficult) return truths;
    const Dataset& difficult = *set.difficult;
    size_t other = 0;
    for (size_t image = 0; image < truths.size(); ++image) {
        const size_t position = set.images.list_position(image);
        while (other < difficult.size() && difficult.list_position(other) < position) ++other;
        if (other < difficult.size() && difficult.list_position(other) == position) {
            truths[image] = difficult.truths(other);
        }
    }
    return truths;
}

std::vector<Detections> detect_in_batch(const Model& model, std::span<const HeadOutput> heads,
                                        const EvalBatch& batch, int threads) {
    std::vector<Detections> found(batch.images);
    std::atomic<int> next = 0;
    const auto work = [&] {
        for (int image = next++; image < batch.images; image = next++) {
            const std::optional<Placement>& placement = batch.placements[image];
            if (placement) found[image] = detect(model, heads, image, *placement, kScoreThreshold);
            found[image].by_class.resize(model.classes);
        }
    };
    std::vector<std::future<void>> others(std::min(threads, batch.images) - 1);
    for (std::future<void>& other : others) other = std::async(std::launch::async, work);
    work();
    for (std::future<void>& other : others) other.get();
    return found;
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

InputFormat input_format(const Model& model) {
    return {model.net.width, model.net.height, model.net.channels, model.net.augment.letter_box};
}

MapResult evaluate(Predictor& predictor, const ValidationSet& set, ImageCache& cache,
                   const EvaluationOptions& options) {
    const Model& model = predictor.model();
    const InputFormat format = input_format(model);
    const int threads = options.threads > 0 ? options.threads : usable_cores();
    const std::vector<std::span<const Truth>> difficult = difficult_truths(set);

    MapAccumulator accumulator(model.classes, options.map);
    EvalLoader loader(set.images, cache, format, predictor.batch(), options.loader_threads);
    while (const std::optional<EvalBatch> batch = loader.next()) {
        const auto& heads = predictor.predict({batch->input, batch->images * format.values()});
        size_t image = batch->first;
        for (const Detections& found : detect_in_batch(model, heads, *batch, threads)) {
            accumulator.add_image(found, set.images.truths(image), difficult[image]);
            ++image;
        }
        if (options.on_progress) options.on_progress(image);
    }
    return accumulator.result();
}

}  // namespace stoker
