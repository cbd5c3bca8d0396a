#include "stoker/model/onnx_export.h"

#include "model/onnx_writer.h"
#include "stoker/base/text.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

using onnx::Graph;

constexpr const char* kInput = "images";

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

}  // namespace

OnnxWriter::OnnxWriter(const Model& source, const Parameters& trained)
    : LayerContext{source}, parameters(fold_batch_norm(source, trained)), outputs_(source.layers.size()) {}

std::string OnnxWriter::write() {
    const Shape in = model.input_shape();
    graph.input(kInput, {Graph::kBatch, in.channels, in.height, in.width},
                in.channels == 3 ? "RGB, from 0 to 1" : "Grey, from 0 to 1");
    const std::vector<bool> used = layers_in_use(model);
    for (index = 0; index < std::ssize(used); ++index) {
        if (!used[index]) continue;
        graph.enter(fmt::format("{}_{}", layer().name, index));
        outputs_[index] = layer().kind->to_onnx(*this);
    }
    graph.output("boxes", boxes_, {Graph::kBatch, detections_, 4},
                 "Centre x, centre y, width and height, as fractions of the input");
    graph.output("scores", scores_, {Graph::kBatch, detections_, model.classes},
                 "Objectness times class probability, before non-maximum suppression");
    constexpr const char* kNmsKinds[] = {"default", "greedynms", "diounms"};
    graph.describe("letter_box", model.net.augment.letter_box ? "1" : "0");
    graph.describe("nms_kind", kNmsKinds[static_cast<int>(model.nms_kind)]);
    graph.describe("beta_nms", fmt::format("{}", model.beta_nms));
    return graph.finish();
}

std::string OnnxWriter::input(size_t which) const {
    const int source = layer().inputs[which];
    return source == kNetworkInput ? kInput : outputs_[source];
}

std::string OnnxWriter::channels(size_t which, int begin, int end) {
    const bool all = end - begin == input_shape(which).channels;
    return all ? input(which) : graph.slice(input(which), kChannels, begin, end);
}

std::string OnnxWriter::array(Role role, const onnx::Integers& shape) {
    const ParameterArray& values = *layer().array(role);
    std::string& name = arrays_[values.offset];
    if (name.empty()) name = graph.floats(in_file_order(values, parameters), shape);
    return name;
}

void OnnxWriter::add_detections(const std::string& boxes, const std::string& scores, int64_t count) {
    boxes_.push_back(boxes);
    scores_.push_back(scores);
    detections_ += count;
}

std::string export_onnx(const Model& model, const Parameters& parameters) {
    require_fit(model);
    return OnnxWriter(model, parameters).write();
}

}  // namespace stoker
