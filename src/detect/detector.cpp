#include "stoker/detect/detector.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "detect/host_pass.h"
#include "stoker/base/float_environment.h"
#include "stoker/config/tile_scale.h"
#include "stoker/data/eval_loader.h"
#include "stoker/detect/calibrate.h"
#include "stoker/engine/pass_queue.h"
#include "stoker/eval/tiles.h"
#include "stoker/image/probe.h"
#include "stoker/math/pixel_bytes.h"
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

/// Where the picture of that number goes.
template <typename T>
T* room_for(size_t picture, const InputFormat& format, std::vector<T>& values) {
    if (values.size() < (picture + 1) * format.values()) values.resize((picture + 1) * format.values());
    return &values[picture * format.values()];
}

void add_tiled(Image picture, Size original, DetectorInput& input) {
    input.tiled.push_back(std::move(picture));
    input.placements.push_back({original});
}

}  // namespace

void DetectorInput::append(DetectorInput& other, const InputFormat& format) {
    for (size_t i = 0; i < other.placements.size(); ++i) {
        const size_t count = format.values(), place = placements.size();
        if (format.tile_scale > 0) {
            tiled.push_back(std::move(other.tiled[i]));
        } else if (!other.bytes.empty()) {
            std::copy_n(&other.bytes[i * count], count, room_for(place, format, bytes));
        } else {
            std::copy_n(&other.values[i * count], count, room_for(place, format, values));
        }
        placements.push_back(other.placements[i]);
    }
}

/// Sends inputs through the network, and passes on what is found in each.
class Detector::Batches {
public:
    Batches(Detector& detector, const DetectionRule& rule,
            const std::function<void(std::vector<Detections>)>& use)
        : detector_(detector), rule_(rule), use_(use), queue_(*detector.predictor_, rule.request()) {}

    void add(const DetectorInput& input) {
        const size_t count = input.placements.size(), batch = detector_.batch();
        if (count > 0 && detector_.format_.tile_scale == 0) {
            for (size_t first = 0; first < count; first += batch)
                submit(input, first, std::min(batch, count - first));
            return;
        }
        finish();
        detector_.forward_seconds_ = 0;
        for (const Image& picture : input.tiled)
            found_.push_back(detector_.detect_in_tiles(picture.view(), rule_));
        use_(std::exchange(found_, {}));
    }

    void finish() { queue_.finish(); }

private:
    void submit(const DetectorInput& input, size_t first, size_t count) {
        const auto placed = std::span(input.placements).subspan(first, count);
        const PassQueue::Use use = [this, placements = std::vector(placed.begin(), placed.end()),
                                    ends_input =
                                        first + count == input.placements.size()](const auto& heads) {
            for (int i = 0; i < std::ssize(placements); ++i)
                found_.push_back(
                    ImageOutput{detector_.model(), heads, i, found_.size(), placements[i]}.detect(rule_));
            if (!ends_input) return;
            detector_.forward_seconds_ = queue_.take_seconds();
            use_(std::exchange(found_, {}));
        };
        const size_t size = detector_.format_.values();
        if (detector_.predictor_->takes_bytes()) {
            queue_.submit(std::span(input.bytes).subspan(first * size, count * size), use);
        } else {
            queue_.submit(std::span(input.values).subspan(first * size, count * size), use);
        }
    }

    Detector& detector_;
    const DetectionRule& rule_;
    const std::function<void(std::vector<Detections>)>& use_;
    std::vector<Detections> found_;
    PassQueue queue_;
};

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
    PredictorOptions wanted{
        .batch = options.most_batch, .type = options.precision, .may_take_bytes = !options.float_input};
    if (options.int8)
        choose_int8(
            *backend_, [&] { return options.int8(changed, parameters); }, wanted);
    check_precision(*backend_, wanted.type);
    wanted.batch = options.batch > 0 ? options.batch : Predictor::fitting_batch(*backend_, changed, wanted);
    predictor_ = std::make_unique<Predictor>(*backend_, changed, wanted);
    predictor_->set_parameters(parameters);
    format_ = input_format(predictor_->model());
}

// A picture that could not be prepared has no placement, so the next one takes its room.
void Detector::add_whole(Pixels pixels, Size original, DetectorInput& input) const {
    const size_t place = input.placements.size();
    const bool as_bytes = predictor_->takes_bytes();
    float* const values = room_for(as_bytes ? 0 : place, format_, input.values);
    const Placement placement = write_network_input(pixels, original, format_, values);
    if (as_bytes) round_to_bytes({values, format_.values()}, room_for(place, format_, input.bytes));
    input.placements.push_back(placement);
}

void Detector::prepare(Pixels pixels, DetectorInput& input) const {
    check_pixels(pixels.view, format_);
    const Size size = pixels.view.size();
    if (format_.tile_scale == 0) {
        const size_t count = batch() * format_.values();
        predictor_->takes_bytes() ? input.bytes.reserve(count) : input.values.reserve(count);
        return add_whole(pixels, size, input);
    }
    Image shrunk;
    add_tiled(copy_as_rgb(shrink_for_tiles(pixels, size, format_.tile_scale, shrunk)), size, input);
}

Image Detector::prepare(const Path& file, DetectorInput& input) const {
    DecodedImage decoded = load_for_network(file, format_);
    if (format_.tile_scale == 0) {
        add_whole(decoded.image.view(), decoded.original, input);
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
    if (format_.tile_scale > 0) {
        for (const Pixels& pixels : pictures)
            found.push_back(detect_in_tiles(
                shrink_for_tiles(pixels, pixels.view.size(), format_.tile_scale, shrunk_), rule));
        return found;
    }
    const auto next = [&]() -> const DetectorInput* {
        own_input_.clear();
        for (; !pictures.empty() && std::ssize(own_input_.placements) < batch();
             pictures = pictures.subspan(1))
            add_whole(pictures[0], pictures[0].view.size(), own_input_);
        return own_input_.placements.empty() ? nullptr : &own_input_;
    };
    double seconds = 0;
    detect_all(next, rule, [&](std::vector<Detections> more) {
        std::ranges::move(more, std::back_inserter(found));
        seconds += forward_seconds_;
    });
    forward_seconds_ = seconds;
    return found;
}

std::vector<Detections> Detector::detect(const DetectorInput& input, const DetectionRule& rule) {
    std::vector<Detections> found;
    const DetectorInput* left = &input;
    detect_all([&] { return std::exchange(left, nullptr); }, rule,
               [&](std::vector<Detections> all) { found = std::move(all); });
    return found;
}

void Detector::detect_all(const std::function<const DetectorInput*()>& next, const DetectionRule& rule,
                          const std::function<void(std::vector<Detections>)>& use) {
    const KeptFloatEnvironment kept;
    Batches batches(*this, rule, use);
    while (const DetectorInput* input = next()) batches.add(*input);
    batches.finish();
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
