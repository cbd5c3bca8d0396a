#include "stoker/eval/pass.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "stoker/base/system.h"
#include "stoker/data/eval_loader.h"
#include "stoker/eval/decode.h"
#include "stoker/eval/nms.h"

namespace stoker {
namespace {

/// Each image keeps its batch and its place in it, so its result does not depend on the number of shares.
size_t start_of(int share, int shares, size_t images, size_t batch) {
    const size_t batches = (images + batch - 1) / batch;
    return std::min(images, batches * share / shares * batch);
}

void share_out(int jobs, int threads, const std::function<void(int)>& job) {
    std::atomic<int> next = 0;
    const auto work = [&] {
        for (int index = next++; index < jobs; index = next++) job(index);
    };
    std::vector<std::future<void>> others(std::min(threads, jobs) - 1);
    for (std::future<void>& other : others) other = std::async(std::launch::async, work);
    work();
    for (std::future<void>& other : others) other.get();
}

}  // namespace

Detections ImageOutput::detect(const DetectionRule& rule) const {
    Detections found;
    if (placement) found = decode_heads(heads, place, *placement, rule.score_above);
    found.by_class.resize(model.classes);
    for (const int skipped : rule.skipped_classes) found.by_class.at(skipped).clear();
    if (std::ranges::any_of(heads, [](const HeadOutput& output) { return output.head->needs_nms(); })) {
        suppress_overlaps(found, {model.nms_kind, model.beta_nms, rule.nms_threshold});
    } else {
        for (std::vector<Detection>& claims : found.by_class) std::ranges::sort(claims, ranks_before);
    }
    return found;
}

float default_threshold(const Model& model, float fallback) {
    return model.net.thresh.value_or(fallback);
}

InputFormat input_format(const Model& model) {
    return {model.net.width, model.net.height, model.net.channels, model.net.augment.letter_box};
}

void run_pass(Predictor& predictor, const InputFormat& format, const Dataset& images, ImageCache& cache,
              const PassOptions& options, const std::function<FollowUp(const ImageOutput&)>& inspect) {
    const auto [share, shares] = options.share;
    if (share < 0 || share >= shares) throw std::logic_error("a share that is not among the shares");
    const size_t begin = start_of(share, shares, images.size(), predictor.batch());
    const size_t end = start_of(share + 1, shares, images.size(), predictor.batch());
    if (begin == end) return;
    const int threads = options.threads > 0 ? options.threads : usable_cores();

    EvalLoader loader(images, cache, format, predictor.batch(), options.loader_threads, begin, end);
    while (const std::optional<EvalBatch> batch = loader.next()) {
        const auto& heads = predictor.predict({batch->input, batch->images * format.values()});
        std::vector<ImageOutput> outputs;
        outputs.reserve(batch->images);
        for (int i = 0; i < batch->images; ++i)
            outputs.push_back({predictor.model(), heads, i, batch->first + i, batch->placements[i]});
        std::vector<FollowUp> follow_ups(outputs.size());
        share_out(batch->images, threads, [&](int i) { follow_ups[i] = inspect(outputs[i]); });
        for (const FollowUp& follow_up : follow_ups) follow_up();
        if (options.on_progress) options.on_progress(batch->first + batch->images - begin);
    }
}

}  // namespace stoker
