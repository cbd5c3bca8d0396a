#include "stoker/detect/detector.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <utility>

#include "detect/host_pass.h"
#include "stoker/base/float_environment.h"
#include "stoker/base/stopwatch.h"
#include "stoker/config/tile_scale.h"
#include "stoker/data/eval_loader.h"
#include "stoker/detect/calibrate.h"
#include "stoker/eval/tiles.h"
#include "stoker/image/probe.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

void check_pixels(ImageView image, const InputFormat& format) {
    if (format.channels != 1 && format.channels != 3)
        fail("the network takes {} channels, but a picture gives 1 or 3", format.channels);
    if (image.pixels == nullptr || image.width < 1 || image.height < 1)
        fail("the picture of {}x{} has no pixels", image.width, image.height);
    if (image.channels != 1 && image.channels != 3 && image.channels != 4)
        fail("the picture has {} channels. Give 1 for grey, 3 for colour or 4 for colour and alpha.",
             image.channels);
    if (uint64_t{1} * image.width * image.height > kMostImagePixels || image.width > INT_MAX / image.channels)
        fail("the picture has {}x{} pixels, and the limit is {} in all", image.width, image.height,
             kMostImagePixels);
    if (static_cast<size_t>(std::abs(image.stride)) < image.row_bytes())
        fail("the picture's stride is {} bytes, but a row takes {}", image.stride, image.row_bytes());
}

Image copy_as_rgb(Pixels pixels) {
    Image copy(pixels.view);
    if (pixels.order == ChannelOrder::rgb || copy.channels() == 1) return copy;
    uint8_t* bytes = copy.mutable_view().pixels;
    for (size_t i = 0; i < copy.bytes(); i += copy.channels()) std::swap(bytes[i], bytes[i + 2]);
    return copy;
}

/// A picture that could not be prepared has no placement, so the next one takes its room.
void add_whole(Pixels pixels, Size original, const InputFormat& format, DetectorInput& input) {
    const size_t start = input.placements.size() * format.values();
    if (input.values.size() < start + format.values()) input.values.resize(start + format.values());
    input.placements.push_back(write_network_input(pixels, original, format, &input.values[start]));
}

void add_tiled(Image picture, Size original, DetectorInput& input) {
    input.tiled.push_back(std::move(picture));
    input.placements.push_back({original});
}

}  // namespace

Model with_options(Model model, const DetectorOptions& options) {
    AugmentSettings& settings = model.net.augment;
    settings.letter_box |= options.letter_box;
    settings.tile = options.tile.value_or(settings.tile || options.tile_scale.has_value());
    settings.tile_scale = options.tile_scale.value_or(settings.tile_scale);
    const auto [least, most] = kTileScales;
    const bool is_in_range = settings.tile_scale >= least && settings.tile_scale <= most;
    if (!is_in_range) fail("tile_scale is {}, but must be from {} to {}", settings.tile_scale, least, most);
    return model;
}

Detector::Detector(const Path& cfg, const Path& weights, const DetectorOptions& options)
    : Detector(read_detector(cfg, {CfgUse::detection}), weights, options) {}

Detector::Detector(const Model& model, const Path& weights, const DetectorOptions& options)
    : Detector(model, read_complete_weights(weights, model), options) {}

Detector::Detector(const Model& model, const Parameters& parameters, const DetectorOptions& options)
    : backend_(open_device(options.device)) {
    const KeptFloatEnvironment kept;
    const Model changed = with_options(model, options);
    PredictorOptions wanted{options.batch > 0 ? options.batch : backend_->info().evaluation_batch,
                            options.precision};
    if (options.int8)
        choose_int8(
            *backend_, [&] { return options.int8(changed, parameters); }, wanted);
    check_precision(*backend_, wanted.type);
    predictor_ = std::make_unique<Predictor>(*backend_, changed, wanted);
    predictor_->set_parameters(parameters);
    format_ = input_format(predictor_->model());
}

void Detector::prepare(Pixels pixels, DetectorInput& input) const {
    check_pixels(pixels.view, format_);
    const Size size = pixels.view.size();
    if (format_.tile_scale == 0) {
        input.values.reserve(batch() * format_.values());
        return add_whole(pixels, size, format_, input);
    }
    Image shrunk;
    add_tiled(copy_as_rgb(shrink_for_tiles(pixels, size, format_.tile_scale, shrunk)), size, input);
}

Image Detector::prepare(const Path& file, DetectorInput& input) const {
    DecodedImage decoded = load_for_network(file, format_);
    if (format_.tile_scale == 0) {
        add_whole(decoded.image.view(), decoded.original, format_, input);
        const bool is_complete = decoded.image.size() == decoded.original && decoded.image.channels() == 3;
        return is_complete ? std::move(decoded.image) : Image();
    }
    Image shrunk;
    shrink_for_tiles(decoded.image.view(), decoded.original, format_.tile_scale, shrunk);
    add_tiled(std::move(shrunk.bytes() > 0 ? shrunk : decoded.image), decoded.original, input);
    return {};
}

Detections Detector::detect(Pixels pixels, const DetectionRule& rule) {
    return std::move(detect(std::span(&pixels, 1), rule)[0]);
}

std::vector<Detections> Detector::detect(std::span<const Pixels> pictures, const DetectionRule& rule) {
    for (const Pixels& pixels : pictures) check_pixels(pixels.view, format_);
    if (format_.tile_scale == 0 && backend_->info().is_host)
        return detect_on_host(*backend_, *predictor_, pictures, rule, own_input_.values, forward_seconds_);
    std::vector<Detections> found;
    forward_seconds_ = 0;
    own_input_.clear();
    for (const Pixels& pixels : pictures) {
        if (format_.tile_scale > 0) {
            found.push_back(detect_in_tiles(
                shrink_for_tiles(pixels, pixels.view.size(), format_.tile_scale, shrunk_), rule));
            continue;
        }
        add_whole(pixels, pixels.view.size(), format_, own_input_);
        if (std::ssize(own_input_.placements) < batch() && &pixels != &pictures.back()) continue;
        detect_whole(own_input_, rule, found);
        own_input_.clear();
    }
    return found;
}

std::vector<Detections> Detector::detect(const DetectorInput& input, const DetectionRule& rule) {
    std::vector<Detections> found;
    forward_seconds_ = 0;
    if (format_.tile_scale == 0) detect_whole(input, rule, found);
    for (const Image& picture : input.tiled) found.push_back(detect_in_tiles(picture.view(), rule));
    return found;
}

void Detector::detect_whole(const DetectorInput& input, const DetectionRule& rule,
                            std::vector<Detections>& found) {
    const KeptFloatEnvironment kept;
    for (size_t first = 0; first < input.placements.size(); first += batch()) {
        const int count = static_cast<int>(std::min<size_t>(batch(), input.placements.size() - first));
        const Stopwatch watch;
        const std::vector<HeadOutput>& heads = predictor_->predict(
            std::span(input.values).subspan(first * format_.values(), count * format_.values()));
        forward_seconds_ += watch.seconds();
        for (int i = 0; i < count; ++i)
            found.push_back(
                ImageOutput{model(), heads, i, found.size(), input.placements[first + i]}.detect(rule));
    }
}

Detections Detector::detect_in_tiles(Pixels pixels, const DetectionRule& rule) {
    const KeptFloatEnvironment kept;
    const TileSearch search{
        std::min(TileClaims::least_score_for(rule), rule.wants_near_miss ? kLeastNearMiss : 1)};
    const SearchedTiles searched = search_tiles(*predictor_, format_, pixels, search, own_input_.values);
    forward_seconds_ += searched.forward_seconds;
    return ImageOutput{.model = model(), .tiles = &searched.claims}.detect(rule);
}

}  // namespace stoker
