#pragma once

#include <functional>
#include <optional>

#include "stoker/data/dataset.h"
#include "stoker/data/image_cache.h"
#include "stoker/data/network_input.h"
#include "stoker/engine/predictor.h"
#include "stoker/eval/detections.h"

namespace stoker {

/// One of `count` runs of whole batches that together cover a set. There can be more shares than batches.
struct Share {
    int index = 0, count = 1;
};

struct PassOptions {
    int threads = 0;         ///< For decoding and NMS; 0 is every usable core.
    int loader_threads = 0;  ///< 0 is automatic.
    /// Called after each batch with the number of the share's images done. It may throw to abandon the pass.
    std::function<void(size_t)> on_progress;
    Share share;
    HeadRequest request{};  ///< What `inspect` reads of the heads.
};

struct DetectionRule {
    float score_above;
    float nms_threshold = 0.45F;  ///< 0 turns NMS off, as in Darknet.
    bool class_agnostic = false;  ///< A box also suppresses those of other classes, and keeps its best class.
    std::span<const int> skipped_classes{};
    bool wants_near_miss = false;

    /// What ImageOutput::detect() reads of the heads under it.
    HeadRequest request() const;
};
/// A lower score is no NearMiss.
inline constexpr float kLeastNearMiss = 0.01F;
inline constexpr DetectionRule kMapRule{0.005F};
/// That of `detector valid`, and so of COCO's figures.
inline constexpr DetectionRule kResultsRule{0.001F, 0.6F};

class TileClaims;

/// What the network made of one image.
struct ImageOutput {
    const Model& model;
    std::span<const HeadOutput> heads;
    int place = 0;                       ///< In the batch.
    size_t index = 0;                    ///< In the set.
    std::optional<Placement> placement;  ///< Empty if the image could not be decoded; nothing is then found.
    const TileClaims* tiles = nullptr;   ///< With tiles, this takes the place of `heads`.

    Size size() const { return placement ? placement->original : Size{}; }
    /// With the cfg's kind of NMS, and one list for each class.
    Detections detect(const DetectionRule& rule) const;
};

/// How the cfg wants images prepared for inference.
InputFormat input_format(const Model& model);

/// The part of the work on an image that must be done in order. It may still use the ImageOutput.
using FollowUp = std::function<void()>;

/// Runs the predictor over the images. `inspect` is called for several images at once. What it returns is
/// called on this thread, in the order of the set.
void run_pass(Predictor& predictor, const InputFormat& format, const Dataset& images, ImageCache& cache,
              const PassOptions& options, const std::function<FollowUp(const ImageOutput&)>& inspect);

}  // namespace stoker
