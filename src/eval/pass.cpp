#include "stoker/eval/pass.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "eval/selection.h"
#include "eval/tile_pass.h"
#include "stoker/base/system.h"
#include "stoker/data/eval_loader.h"
#include "stoker/engine/pass_queue.h"
#include "stoker/eval/decode.h"
#include "stoker/eval/tile_claims.h"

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

NearMiss best_claim(const Detections& found) {
    NearMiss best;
    for (int class_id = 0; class_id < std::ssize(found.by_class); ++class_id) {
        const std::vector<Detection>& ranked = found.by_class[class_id];
        if (!ranked.empty() && ranked[0].score > best.score) best = {class_id, ranked[0].score};
    }
    return best;
}

}  // namespace

Detections ImageOutput::detect(const DetectionRule& rule) const {
    Detections found;
    if (tiles != nullptr) {
        found = tiles->merge(model, rule);
    } else {
        if (placement) found = decode_heads(heads, place, *placement, rule.score_above);
        const auto repeats = [](const HeadOutput& output) { return output.head->needs_nms(); };
        select_claims(found, model, rule, std::ranges::any_of(heads, repeats));
    }
    const auto is_empty = [](const std::vector<Detection>& claims) { return claims.empty(); };
    if (rule.wants_near_miss && rule.score_above > kLeastNearMiss &&
        std::ranges::all_of(found.by_class, is_empty))
        found.near_miss =
            best_claim(detect({.score_above = kLeastNearMiss, .skipped_classes = rule.skipped_classes}));
    return found;
}

HeadRequest DetectionRule::request() const {
    return {wants_near_miss ? std::min(score_above, kLeastNearMiss) : score_above, false};
}

InputFormat input_format(const Model& model) {
    const NetSettings& net = model.net;
    return {net.width, net.height, net.channels, net.augment.letter_box,
            net.augment.tile ? net.augment.tile_scale : 0};
}

void run_pass(Predictor& predictor, const InputFormat& format, const Dataset& images, ImageCache& cache,
              const PassOptions& options, const std::function<FollowUp(const ImageOutput&)>& inspect) {
    if (format.tile_scale > 0) return run_tile_pass(predictor, format, images, cache, options, inspect);
    const auto [share, shares] = options.share;
    if (share < 0 || share >= shares) throw std::logic_error("a share that is not among the shares");
    const size_t begin = start_of(share, shares, images.size(), predictor.batch());
    const size_t end = start_of(share + 1, shares, images.size(), predictor.batch());
    if (begin == end) return;
    const int threads = options.threads > 0 ? options.threads : usable_cores();

    const auto use = [&](const EvalBatch& batch, const std::vector<HeadOutput>& heads) {
        std::vector<ImageOutput> outputs;
        outputs.reserve(batch.images);
        for (int i = 0; i < batch.images; ++i)
            outputs.push_back({predictor.model(), heads, i, batch.first + i, batch.placements[i]});
        std::vector<FollowUp> follow_ups(outputs.size());
        share_out(batch.images, threads, [&](int i) { follow_ups[i] = inspect(outputs[i]); });
        for (const FollowUp& follow_up : follow_ups) follow_up();
        if (options.on_progress) options.on_progress(batch.first + batch.images - begin);
    };
    PassQueue queue(predictor, options.request);
    EvalLoader loader(images, cache, format, predictor.batch(), options.loader_threads, begin, end,
                      {predictor.takes_bytes(), queue.depth(),
                       [&](size_t bytes) { return predictor.allocate_pinned(bytes); }});
    while (const std::optional<EvalBatch> batch = loader.next()) {
        queue.submit_pinned(batch->bytes != nullptr ? static_cast<const void*>(batch->bytes) : batch->input,
                            batch->images, std::bind_front(use, *batch));
    }
    queue.finish();
}

}  // namespace stoker
