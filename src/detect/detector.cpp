#include "stoker/detect/detector.h"

#include <algorithm>
#include <cstdlib>

#include "stoker/base/float_environment.h"
#include "stoker/base/stopwatch.h"
#include "stoker/data/eval_loader.h"
#include "stoker/image/transform.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

void check_pixels(ImageView image) {
    if (image.pixels == nullptr || image.width < 1 || image.height < 1)
        fail("the picture of {}x{} has no pixels", image.width, image.height);
    if (image.channels != 1 && image.channels != 3 && image.channels != 4)
        fail("the picture has {} channels. Give 1 for grey, 3 for RGB or 4 for RGBA.", image.channels);
    if (static_cast<size_t>(std::abs(image.stride)) < image.row_bytes())
        fail("the picture's stride is {} bytes, but a row takes {}", image.stride, image.row_bytes());
}

Image convert_channels(ImageView image, int channels) {
    if (channels != 1 && channels != 3)
        fail("the network takes {} channels, but a picture gives 1 or 3", channels);
    Image rgb(image.size(), 3);
    for (int y = 0; y < image.height; ++y) {
        uint8_t* target = rgb.mutable_view().row(y);
        for (int x = 0; x < image.width; ++x) {
            for (int c = 0; c < 3; ++c) *target++ = image.at(x, y)[image.channels == 1 ? 0 : c];
        }
    }
    if (channels == 3) return rgb;
    Image grey(image.size(), 1);
    to_grey(rgb.view(), grey.mutable_view());
    return grey;
}

/// A picture that could not be prepared has no placement, so the next one takes its room.
float* room_for_next(DetectorInput& input, const InputFormat& format) {
    input.values.resize((input.placements.size() + 1) * format.values());
    return &input.values[input.placements.size() * format.values()];
}

}  // namespace

Detector::Detector(const Path& cfg, const Path& weights, const DetectorOptions& options)
    : Detector(read_detector(cfg, {CfgUse::detection}), weights, options) {}

Detector::Detector(const Model& model, const Path& weights, const DetectorOptions& options)
    : Detector(model, read_complete_weights(weights, model), options) {}

Detector::Detector(const Model& model, const Parameters& parameters, const DetectorOptions& options)
    : backend_(open_device(options.device)), format_(input_format(model)) {
    const KeptFloatEnvironment kept;
    format_.letter_box |= options.letter_box;
    check_precision(*backend_, options.precision);
    const int batch = options.batch > 0 ? options.batch : backend_->info().evaluation_batch;
    predictor_ = std::make_unique<Predictor>(*backend_, model, PredictorOptions{batch, options.precision});
    predictor_->set_parameters(parameters);
}

void Detector::prepare(Pixels picture, DetectorInput& input) const {
    const ImageView pixels = picture.view;
    check_pixels(pixels);
    input.values.reserve(batch() * format_.values());
    if (pixels.channels != format_.channels)
        return prepare(convert_channels(pixels, format_.channels).view(), input);
    input.placements.push_back(
        write_network_input(pixels, pixels.size(), format_, room_for_next(input, format_)));
}

void Detector::prepare(const Path& file, DetectorInput& input) const {
    input.placements.push_back(load_network_input(file, format_, room_for_next(input, format_)));
}

Detections Detector::detect(Pixels pixels, const DetectionRule& rule) {
    return std::move(detect(std::span(&pixels, 1), rule)[0]);
}

std::vector<Detections> Detector::detect(std::span<const Pixels> pictures, const DetectionRule& rule) {
    own_input_.clear();
    for (const Pixels& pixels : pictures) prepare(pixels, own_input_);
    return detect(own_input_, rule);
}

std::vector<Detections> Detector::detect(const DetectorInput& input, const DetectionRule& rule) {
    const KeptFloatEnvironment kept;
    std::vector<Detections> found;
    forward_seconds_ = 0;
    while (found.size() < input.placements.size()) {
        const size_t first = found.size();
        const int count = static_cast<int>(std::min<size_t>(batch(), input.placements.size() - first));
        const Stopwatch watch;
        const std::vector<HeadOutput>& heads = predictor_->predict(
            std::span(input.values).subspan(first * format_.values(), count * format_.values()));
        forward_seconds_ += watch.seconds();
        for (int i = 0; i < count; ++i)
            found.push_back(
                ImageOutput{model(), heads, i, first + i, input.placements[first + i]}.detect(rule));
    }
    return found;
}

}  // namespace stoker
