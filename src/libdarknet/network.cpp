#include "libdarknet/network.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "libdarknet/images.h"
#include "stoker/backend/devices.h"
#include "stoker/base/error.h"
#include "stoker/base/process.h"
#include "stoker/math/anchor_head.h"

namespace stoker::libdarknet {
namespace {

HostedOptions hosted_options(const Path& cfg, const Path& weights, int gpu, int batch) {
    check_argument("the batch", batch, 1, 1024);
    HostedOptions options{.cfg = cfg, .weights = weights, .listener = print_message};
    // Darknet's functions have no argument for it.
    options.int8 = environment_variable("STOKER_QUANTIZED") == "1";
    options.detector.float_input = true;
    if (gpu < 0) {
        options.detector.device.kind = DeviceKind::cpu;
    } else if (why_no_cuda().empty()) {
        options.detector.device.gpu = gpu;
        options.detector.batch = batch;  // a CPU gains nothing by one
    }
    return options;
}

void add_claim(detection& target, int class_id, float score) {
    target.prob[class_id] = score;
    target.objectness = std::max(target.objectness, score);
    if (target.best_class_idx < 0 || score > target.prob[target.best_class_idx])
        target.best_class_idx = class_id;
}

}  // namespace

Network::Network(const Path& cfg, const Path& weights, int gpu, int batch)
    : hosted_(hosted_options(cfg, weights, gpu, batch)), outputs_(model().heads.size()) {}

void Network::predict(const image& picture, bool letterbox) {
    pictures_ = 0;
    check_image(picture);
    const NetSettings& net = model().net;
    // Darknet's scripts and its loaders make colour images, whatever the network takes.
    if (picture.c == 3 && net.channels == 1) return predict(greyed(picture).view(), letterbox);
    if (picture.c != net.channels)
        fail("the image has {} channels, but the network takes {}", picture.c, net.channels);
    const Size size{net.width, net.height};
    if (size == Size{picture.w, picture.h}) return predict_batch(picture.data, 1);
    if (net.augment.tile) to_bytes(picture, whole_picture_);
    predict_batch((letterbox ? letterboxed(picture, size) : resized(picture, size)).view().data, 1);
    in_tiles_ = net.augment.tile;
}

void Network::predict_batch(const float* planes, int count) {
    pictures_ = 0;
    in_tiles_ = false;
    check_given("the input", planes);
    check_argument("the batch", count, 1, 1024);
    for (std::vector<float>& output : outputs_) output.clear();
    hosted_.use([&](Detector& detector) {
        const InputFormat& format = detector.format();
        for (int first = 0; first < count; first += detector.batch()) {
            const int taken = std::min(detector.batch(), count - first);
            input_.resize(taken * format.values());
            for (int i = 0; i < taken; ++i, planes += format.values()) {
                interleave({format.width, format.height, format.channels, const_cast<float*>(planes)},
                           &input_[i * format.values()]);
            }
            const std::vector<HeadOutput>& heads = detector.predictor().predict(input_);
            for (size_t h = 0; h < heads.size(); ++h)
                outputs_[h].insert(outputs_[h].end(), heads[h].image(0), heads[h].image(taken));
        }
    });
    pictures_ = count;
}

Boxes Network::boxes(int picture, const BoxRequest& request) {
    if (picture >= pictures_) fail("there is no prediction: none was made, or the latest one failed");
    const auto [width, height] = request.picture;
    if (width < 1 || height < 1) fail("a picture cannot be {}x{}", width, height);
    Boxes found = in_tiles_ ? boxes_in_tiles(request.threshold) : boxes_in_heads(picture, request);
    if (request.relative) return found;
    for (detection& one : found.all())
        one.bbox = {one.bbox.x * width, one.bbox.y * height, one.bbox.w * width, one.bbox.h * height};
    return found;
}

Boxes Network::boxes_in_tiles(float threshold) {
    Detections merged;
    hosted_.use([&](Detector& detector) { merged = detector.detect(whole_picture_.view(), {threshold}); });
    Boxes found(merged.boxes.size(), model().classes);
    for (size_t i = 0; const auto& [x, y, w, h] : merged.boxes) found.all()[i++].bbox = {x, y, w, h};
    for (int class_id = 0; class_id < model().classes; ++class_id) {
        for (const Detection& claim : merged.by_class[class_id])
            add_claim(found.all()[claim.box], class_id, claim.score);
    }
    return found;
}

Boxes Network::boxes_in_heads(int picture, const BoxRequest& request) const {
    const Size input{model().net.width, model().net.height};
    const Placement placement{request.picture,
                              request.letterboxed ? fitted_size(request.picture, input) : input, input};
    // Darknet gives every box whose objectness passes, whether or not a class does.
    struct Object {
        Box box;
        float objectness = 0;
        std::vector<Candidate> claims;
    };
    std::map<std::pair<size_t, int>, Object> objects;  // by head and place
    for (size_t h = 0; h < outputs_.size(); ++h) {
        const HeadOutput output{&model().head(h), model().grid(h), outputs_[h].data()};
        std::vector<Candidate> proposals, claims;
        output.head->propose(output.grid, output.image(picture), request.threshold, proposals);
        output.head->decode(output.grid, output.image(picture), request.threshold, claims);
        for (const Candidate& proposal : proposals)
            objects[{h, proposal.place}] = {proposal.box, proposal.score, {}};
        for (const Candidate& claim : claims) {
            Object& object = objects[{h, claim.place}];
            object.box = claim.box;
            object.claims.push_back(claim);
        }
    }
    std::erase_if(objects, [](const auto& entry) {
        const Box& box = entry.second.box;
        return !std::isfinite(box.x + box.y + box.area());
    });

    Boxes found(objects.size(), model().classes);
    for (size_t i = 0; const auto& [place, object] : objects) {
        detection& one = found.all()[i++];
        const auto [x, y, w, h] = placement.to_image(object.box);
        one.bbox = {x, y, w, h};
        one.objectness = object.objectness;
        for (const Candidate& claim : object.claims) add_claim(one, claim.class_id, claim.score);
    }
    return found;
}

float* Network::last_output() {
    const size_t last = outputs_.size() - 1;
    const HeadOutput output{&model().head(last), model().grid(last), outputs_[last].data()};
    const size_t cells = static_cast<size_t>(output.grid.rows) * output.grid.columns;
    const auto channels = static_cast<int>(output.image_size() / cells);
    const AnchorHead* anchors = output.head->anchors();
    const bool is_yolo = anchors != nullptr && !anchors->has_uncertainty && !anchors->anchors_in_cells;
    const int slot = is_yolo ? anchors->slot_size() : channels;

    last_output_.resize(outputs_[last].size());
    const float* raw = output.values;
    for (int picture = 0; picture < pictures_; ++picture) {
        float* const planes = &last_output_[picture * output.image_size()];
        for (size_t cell = 0; cell < cells; ++cell) {
            for (int first = 0; first < channels; first += slot, raw += slot) {
                for (int entry = 0; entry < slot; ++entry) {
                    planes[(first + entry) * cells + cell] =
                        is_yolo ? slot_output(*anchors, raw, entry) : raw[entry];
                }
            }
        }
    }
    return last_output_.data();
}

}  // namespace stoker::libdarknet
