#include "stoker/model/onnx_export.h"

#include <array>
#include <nlohmann/json.hpp>

#include "model/onnx_writer.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/onnx/picture.h"
#include "stoker/onnx/selection.h"

namespace stoker {
namespace {

using onnx::Graph;
using onnx::Type;

/// No reader takes a protobuf message of 2 GiB.
void require_fit(const Model& model) {
    constexpr size_t kLimit = size_t{2000} << 20;
    size_t floats = model.trainable_count;
    for (size_t i = 0; i < model.heads.size(); ++i)
        floats += 4 * model.shape_of(model.heads[i]).count() / (5 + model.classes);
    if (floats * sizeof(float) > kLimit) {
        fail("{} would take {}, and an ONNX file holds at most {}", model.file,
             format_bytes(floats * sizeof(float)), format_bytes(kLimit));
    }
}

float score_threshold(const Model& model, const OnnxForm& form) {
    return form.nms.value_or(OnnxNms()).score_above.value_or(default_threshold(model));
}

void give_slots(Graph& graph, const Model& model, const OnnxWriter::Slots& slots, const char* frame) {
    graph.output("boxes", slots.boxes, {Graph::kBatch, slots.count, 4},
                 fmt::format("Centre x, centre y, width and height, as fractions of the {}", frame));
    graph.output("scores", slots.scores, {Graph::kBatch, slots.count, model.classes},
                 "Objectness times class probability, before non-maximum suppression");
}

void give_detections(Graph& graph, const Model& model, const OnnxWriter::Slots& slots,
                     const std::string& extent, const OnnxNms& nms, float score_above) {
    onnx::SelectionRule rule{.classes = model.classes,
                             .score_above = score_above,
                             .nms_threshold = nms.threshold,
                             .class_agnostic = nms.class_agnostic,
                             .most_detections = nms.most_detections,
                             .most_claims = kMostOnnxClaims};
    constexpr float kGreedyBeta = 0.6F;  // diou()'s own
    if (model.nms_kind != NmsKind::plain)
        rule.beta = model.nms_kind == NmsKind::diou ? model.beta_nms : kGreedyBeta;
    const std::string boxes = graph.concatenate(slots.boxes, 1), scores = graph.concatenate(slots.scores, 1);
    const onnx::Selection found = select_detections(graph, boxes, scores, extent, rule);
    const int64_t rows = nms.most_detections;
    graph.result("boxes", found.boxes, {Graph::kBatch, rows, 4}, "Left, top, right and bottom, in pixels");
    graph.result("scores", found.scores, {Graph::kBatch, rows}, "Falling, and 0 past the count");
    graph.result("classes", found.classes, {Graph::kBatch, rows}, "From 0, and -1 past the count", Type::i32);
    graph.result("count", found.count, {Graph::kBatch}, "The detections of each picture", Type::i32);
}

void describe(Graph& graph, const Model& model, const OnnxOptions& options) {
    constexpr const char* kNmsKinds[] = {"default", "greedynms", "diounms"};
    constexpr const char* kPrecisions[] = {"fp32", "fp16", "int8", "int8-symmetric"};
    const auto add = [&](const char* key, const auto& value) {
        graph.describe(key, fmt::format("{}", value));
    };
    const OnnxForm& form = options.form;
    const NetSettings& net = model.net;
    if (!options.class_names.empty()) {
        nlohmann::json names = nlohmann::json::array();
        for (const std::string& name : options.class_names) names.push_back(to_valid_utf8(name));
        add("names", names.dump());
    }
    add("input", form.takes_pixels ? "pixels" : "images");
    add("output", form.nms ? "detections" : "slots");
    add("precision", kPrecisions[static_cast<int>(form.precision)]);

    add("width", net.width);
    add("height", net.height);
    add("colour", net.channels == 3 ? "RGB" : "grey");
    add("divide_by", form.takes_pixels ? 1 : 255);
    add("resize", "bilinear, align_corners");
    add("letter_box", net.augment.letter_box ? 1 : 0);
    if (net.augment.letter_box) add("letter_box_fill", 0.5F);
    if (net.augment.tile) add("tile_scale", net.augment.tile_scale);

    const OnnxNms nms = form.nms.value_or(OnnxNms());
    add("thresh", score_threshold(model, form));
    add("nms_iou", nms.threshold);
    add("nms_kind", kNmsKinds[static_cast<int>(model.nms_kind)]);
    add("beta_nms", model.beta_nms);
    if (form.nms) add("agnostic_nms", nms.class_agnostic ? 1 : 0);
}

}  // namespace

std::string export_onnx(const Model& model, const Parameters& parameters, const OnnxOptions& options) {
    require_fit(model);
    const OnnxForm& form = options.form;
    const auto [channels, height, width] = model.input_shape();
    const char* colours = channels == 3 ? "RGB" : "Grey";
    Graph graph;
    std::optional<onnx::PictureFit> picture;
    if (form.takes_pixels) {
        graph.input("pixels", {Graph::kBatch, Graph::kHeight, Graph::kWidth, channels},
                    fmt::format("{}, from 0 to 255", colours), Type::u8);
        graph.enter("picture");
        picture.emplace(graph, "pixels", channels, height, width, model.net.augment.letter_box);
    } else {
        graph.input("images", {Graph::kBatch, channels, height, width},
                    fmt::format("{}, from 0 to 1", colours));
    }

    OnnxWriter::Slots slots =
        OnnxWriter(graph, model, parameters, options).write(picture ? picture->images() : "images");
    graph.enter("output");
    if (picture) slots.boxes = {picture->to_picture(graph.concatenate(slots.boxes, 1))};
    if (form.nms) {
        const auto across = static_cast<float>(width), down = static_cast<float>(height);
        const std::string extent =
            picture ? picture->extent() : graph.floats(std::array{across, down, across, down}, {4});
        give_detections(graph, model, slots, extent, *form.nms, score_threshold(model, form));
    } else {
        give_slots(graph, model, slots, picture ? "picture" : "input");
    }
    describe(graph, model, options);
    return graph.finish(form.takes_pixels || form.nms ? 2 : 1);
}

}  // namespace stoker
