#include "project/choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace stoker {
namespace {

// The input. A "side" is the root of its area; its shape follows the photos'. "Small objects" are the
// smallest quarter.
constexpr std::array kSides{192, 224, 256, 288, 320, 352, 384, 416, 448, 512, 576, 640, 768, 960};
constexpr int kLargestSideOnCpu = 640, kLeastSide = 96;
/// From this side on, the input grows only while small objects are under kAmplePixels.
constexpr int kAmpleSide = 448;
constexpr double kAmplePixels = 32;
constexpr double kMostAspect = 2.5;

// The length. Enough is so many epochs, within a range of samples that keeps it sane for tiny and huge sets.
constexpr double kEnoughEpochs = 25, kLeastSamples = 6'000, kMostSamples = 150'000;
/// While small objects are under this size, a larger input is worth having only this share of enough.
constexpr double kPoorPixels = 16, kShareForSmallObjects = 0.4;
/// Random weights need so many times as much, and the larger model so many times more again.
constexpr double kScratchFactor = 3, kLargerModelFactor = 1.5;
/// Without -time, the choice is made as for this time, and the run is from enough to kUntimedFactor times
/// that.
constexpr double kUsualSeconds = 20 * 60, kUntimedFactor = 3;

// The batch: the smallest that leaves no more than so many iterations.
constexpr int kLeastBatch = 8, kLeastBatchOnGpu = 16, kMostBatchOnCpu = 16, kMostBatch = 64;
constexpr double kAmpleIterations = 6'000;

// Tiles. They are chosen if small objects are under kTinyPixels at kTileTestSide, and the photos have
// kTileGain times more to give. Their scale brings small objects to kTiledPixels.
constexpr double kTinyPixels = 8, kTileGain = 2, kTiledPixels = 24;
constexpr int kTileTestSide = 512, kTileSideOnCpu = 320, kTileSideOnGpu = 640;

// The time. The loader and the mAP checks leave this share of the device to training's steps.
constexpr double kStepShare = 0.85;
/// Within their share there are kUsualChecks, or in a long run one every kCheckSeconds, up to kMostChecks.
constexpr double kCheckShare = 0.04, kUsualChecks = 10, kCheckSeconds = 180, kMostChecks = 40;
constexpr double kInferenceSpeedup = 2.5, kTileOverlapFactor = 1.6, kDecodedPixelsPerSecond = 150e6;
/// For the ONNX file and the report, and for COCO's figures of one image.
constexpr double kReportSeconds = 2, kCocoSeconds = 0.004;
constexpr int kProbeSideOnCpu = 256, kProbeSideOnGpu = 512;
/// A model is timed for kProbeSeconds for each minute of -time, up to kMostProbes times. The best counts:
/// other work can only slow a probe, and too small an input costs more accuracy than too large a one.
constexpr double kProbeSeconds = 0.3, kMostProbes = 8;

constexpr std::pair<std::string_view, std::string_view> kFineTuningKeys[] = {
    {"learning_rate", "0.002"}, {"hue", "0.015"},          {"saturation", "1.5"},
    {"exposure", "1.4"},        {"scale_jitter", "0.35"},  {"translate", "0.1"},
    {"mosaic_share", "0.5"},    {"backbone_rate", "0.25"}, {"rare_classes", "0.3"}};

// Mosaic and a wider zoom slow learning down, and pay only once the network begins to know its set by heart.
constexpr double kLongRunSamples = 15'000, kLongRunEpochs = 20;
constexpr std::pair<std::string_view, std::string_view> kLongRunKeys[] = {
    {"mosaic_share", "0.5"}, {"mosaic_off", "0.15"}, {"scale_jitter", "0.5"}};

/// Later still it overfits, the rare classes first.
constexpr double kOverfitEpochs = 45;

double enough_samples(size_t epoch, bool pretrained) {
    return std::clamp(kEnoughEpochs * static_cast<double>(epoch), kLeastSamples, kMostSamples) *
           (pretrained ? 1 : kScratchFactor);
}

int batch_for(double samples, int least, int most) {
    int batch = least;
    while (batch < most && samples / batch > kAmpleIterations) batch *= 2;
    return batch;
}

int round_to(double value, int step) {
    return step * std::max(1, static_cast<int>(std::lround(std::min(value, 1e9) / step)));
}

class Chooser {
public:
    explicit Chooser(const RunRequest& request)
        : request_(request),
          set_(request.set),
          seconds_(request.seconds.value_or(kUsualSeconds)),
          least_batch_(request.on_gpu ? kLeastBatchOnGpu : kLeastBatch),
          pixels_per_second_(request.models) {}

    RunChoice choose() {
        const Size tested = request_.size.value_or(input_for(kTileTestSide));
        choice_.tile_scale = choose_tile_scale(set_, tested, request_.tile);
        const int tile = round_to(request_.on_gpu ? kTileSideOnGpu : kTileSideOnCpu, request_.stride);
        if (request_.size || choice_.tile_scale > 0) {
            choice_.size = request_.size.value_or(Size{tile, tile});
        } else {
            grow_input();
        }
        while (choice_.model + 1 < request_.models &&
               share_of_enough(choice_.model, choice_.size) > kLargerModelFactor &&
               share_of_enough(choice_.model + 1, choice_.size) >= kLargerModelFactor)
            ++choice_.model;
        settle_length();
        plan_checks();
        return choice_;
    }

private:
    Size input_for(double side) const {
        const double root =
            std::sqrt(std::clamp(set_.photo_width / set_.photo_height, 1 / kMostAspect, kMostAspect));
        return {round_to(side * root, request_.stride), round_to(side / root, request_.stride)};
    }

    size_t epoch(Size size) const { return epoch_samples(set_, size, choice_.tile_scale); }

    /// A model is timed only when it first comes into question.
    double speed(size_t model, Size size) {
        double& pixels = pixels_per_second_[model];
        if (pixels == 0) {
            const int usual = request_.on_gpu ? kProbeSideOnGpu : kProbeSideOnCpu;
            const int side = round_to(std::min(1.0 * usual, 2 * std::sqrt(1.0 * size.width * size.height)),
                                      request_.stride);
            const auto probes =
                static_cast<int>(std::clamp(std::ceil(request_.seconds.value_or(0) / 60), 1.0, kMostProbes));
            for (int probe = 0; probe < probes; ++probe) {
                const double images = request_.measure(model, {side, side}, least_batch_, kProbeSeconds);
                pixels = std::max(pixels, images * side * side);
            }
        }
        return kStepShare * pixels / size.width / size.height;
    }

    double share_of_enough(size_t model, Size size) {
        return speed(model, size) * seconds_ / enough_samples(epoch(size), request_.pretrained);
    }

    void grow_input() {
        const double photo = std::max<double>(set_.photo_side(), kLeastSide);
        Size& size = choice_.size = input_for(std::min<double>(kSides.front(), photo));
        for (size_t i = 1; i < kSides.size() && (request_.on_gpu || kSides[i] <= kLargestSideOnCpu); ++i) {
            const Size larger = input_for(std::min<double>(kSides[i], photo));
            const double pixels = set_.small_pixels(size);
            const double share = share_of_enough(0, larger);
            if (kSides[i - 1] >= photo) {
                choice_.reason = "The photos are no larger.";
            } else if (kSides[i] > kAmpleSide && pixels >= kAmplePixels) {
                choice_.reason = "The objects need no larger input.";
            } else if (share < (pixels < kPoorPixels ? kShareForSmallObjects : 1)) {
                choice_.reason = fmt::format("A larger input would leave only {:.0f} epochs{}.",
                                             speed(0, larger) * seconds_ / static_cast<double>(epoch(larger)),
                                             request_.seconds ? "" : " in a usual run; -time allows more");
            }
            if (!choice_.reason.empty()) return;
            size = larger;
        }
    }

    void settle_length() {
        const auto per_epoch = static_cast<double>(epoch(choice_.size));
        const double enough = enough_samples(epoch(choice_.size), request_.pretrained);
        choice_.images_per_second = speed(choice_.model, choice_.size);
        double samples = choice_.images_per_second * seconds_;
        if (!request_.seconds) samples = std::clamp(samples, enough, kUntimedFactor * enough);
        choice_.batch = request_.batch.value_or(
            batch_for(samples, least_batch_, request_.on_gpu ? kMostBatch : kMostBatchOnCpu));
        choice_.iterations = request_.iterations && !request_.seconds ? *request_.iterations
                                                                      : round_to(samples / choice_.batch, 10);
        choice_.epochs = 1.0 * choice_.iterations * choice_.batch / per_epoch;
    }

    void plan_checks() {
        const bool tiled = choice_.tile_scale > 0;
        const double tiles = tiled ? set_.tiles(choice_.size, choice_.tile_scale) : 1;
        const double passes = tiled ? 1 + kTileOverlapFactor * tiles : 1;
        const double check = static_cast<double>(set_.measured_images) *
                             (passes / (kInferenceSpeedup * choice_.images_per_second) +
                              set_.photo_width * set_.photo_height / kDecodedPixelsPerSecond);
        const double samples = 1.0 * choice_.iterations * choice_.batch;
        const double seconds = samples / choice_.images_per_second;
        const double checks = std::min(kCheckShare * seconds / check,
                                       std::clamp(seconds / kCheckSeconds, kUsualChecks, kMostChecks));
        // A single check, at the end, would have nothing to choose from.
        if (checks >= 2)
            choice_.check_epochs = samples / checks / (static_cast<double>(set_.training_images) * tiles);
        choice_.result_seconds =
            check + kReportSeconds + kCocoSeconds * static_cast<double>(set_.measured_images);
    }

    const RunRequest& request_;
    const SetFacts& set_;
    double seconds_;
    int least_batch_;
    std::vector<double> pixels_per_second_;
    RunChoice choice_;
};

}  // namespace

std::vector<std::string> default_models(bool pretrained) {
    if (pretrained) return {"stoker-n", "stoker-s"};
    return {"nano", "stoker-n"};
}

std::span<const std::pair<std::string_view, std::string_view>> fine_tuning_keys() {
    return kFineTuningKeys;
}

std::span<const std::pair<std::string_view, std::string_view>> long_run_keys(double samples, double epochs) {
    if (samples < kLongRunSamples || epochs < kLongRunEpochs) return {};
    return kLongRunKeys;
}

bool would_overfit(double samples, double epochs) {
    return samples >= kLongRunSamples && epochs >= kOverfitEpochs;
}

double choose_tile_scale(const SetFacts& set, Size input, std::optional<bool> wish) {
    const double in_photo = set.small_share * set.photo_side(), in_input = set.small_pixels(input);
    if (!wish.value_or(in_input < kTinyPixels && in_photo >= kTileGain * in_input)) return 0;
    // Tiles that were asked for still show more than the whole picture does.
    const double scale = std::max(kTiledPixels, kTileGain * in_input) / in_photo;
    return std::min(1.0, std::ceil(20 * scale) / 20);
}

size_t epoch_samples(const SetFacts& set, Size input, double tile_scale) {
    const double each =
        tile_scale > 0 ? std::clamp(set.boxes_per_image, 1.0, set.tiles(input, tile_scale)) : 1;
    return static_cast<size_t>(std::llround(each * static_cast<double>(set.training_images)));
}

int fine_tuning_batch(size_t samples) {
    return batch_for(kUntimedFactor * enough_samples(samples, true), kLeastBatch, kMostBatch);
}

int fine_tuning_iterations(size_t samples, int batch) {
    return round_to(kUntimedFactor * enough_samples(samples, true) / batch, 100);
}

RunChoice choose_run(const RunRequest& request) {
    return Chooser(request).choose();
}

}  // namespace stoker
