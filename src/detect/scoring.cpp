#include "stoker/detect/scoring.h"

#include <utility>

#include "stoker/base/float_environment.h"
#include "stoker/eval/result_files.h"

namespace stoker {

Scores score_detector(Detector& detector, const ValidationSet& set, const ScoringOptions& options) {
    const KeptFloatEnvironment kept;
    CocoAccumulator coco(detector.model().classes);
    Mistakes mistakes(options.map);
    const auto inspect = [&](const ImageOutput& image, const Detections& found) -> FollowUp {
        const ImageLabels labels = set.labels(image.index);
        CocoAccumulator::JudgedImage judged;
        if (options.with_coco) {
            judged = CocoAccumulator::judge(image.detect(kResultsRule), labels, image.size(),
                                            coco_image_id(set.images, image.index));
        }
        return [&, labels, judged = std::move(judged), found = options.with_mistakes ? found : Detections()] {
            coco.add(judged);
            if (options.with_mistakes) mistakes.add_image(image.index, found, labels);
        };
    };
    CacheOptions for_one_use = options.cache;
    for_one_use.budget_bytes = 0;
    ImageCache cache(for_one_use);
    MapAccumulator matches = evaluate_share(detector.predictor(), set, cache, {},
                                            {.map = options.map,
                                             .threads = options.threads,
                                             .loader_threads = options.loader_threads,
                                             .on_progress = options.on_progress,
                                             .inspect = inspect});
    return {std::move(matches), options.with_coco ? std::optional(coco.result()) : std::nullopt,
            std::move(mistakes)};
}

}  // namespace stoker
