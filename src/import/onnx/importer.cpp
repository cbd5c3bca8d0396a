#include "import/onnx/importer.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "import/onnx/cfg_writer.h"
#include "import/onnx/head_finder.h"
#include "import/onnx/metadata.h"
#include "stoker/import/batch_statistics.h"

namespace stoker {
namespace {

using onnx::Document;
using onnx::Node;

bool is_named_like(const Node& node, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return node.operation.find(part) != std::string::npos; });
}

/// What the user can do about the whole file comes before a single operator.
void refuse_what_we_lack(const Document& document) {
    if (const std::string task = onnx::property(document, "task"); !task.empty() && task != "detect") {
        fail(
            "its task is '{:.40}', and Stoker imports only models that detect upright boxes. Export the "
            "model for the task 'detect'.",
            task);
    }
    if (document.producer == "Stoker" && onnx::property(document, "input") == "pixels")
        fail("it resizes its pictures itself. Export it without -pixels.");
    for (const Node& node : document.nodes) {
        if (is_named_like(node, {"Quantize", "Dequantize", "QLinear", "Integer"}))
            fail("it is quantised, as {} shows, and so cannot be trained. Export it in FP32 or FP16.",
                 describe(node));
        if (is_named_like(node, {"NonMaxSuppression", "NMS", "TopK"})) {
            fail(
                "it picks its best boxes itself, in {}. Export it without that step: for Ultralytics, leave "
                "out the option nms, and for Stoker -nms.",
                describe(node));
        }
    }
    for (const Node& node : document.nodes) {
        if (!can_trace(node))
            fail("{}: Stoker does not have the operator {}", describe(node), node.operation);
    }
}

/// What the source's first layer wants, where Stoker feeds RGB from 0 to 1. ONNX has no place to say it.
struct PixelForm {
    bool is_bytes = false, is_bgr = false;
};

PixelForm find_pixel_form(const Document& document, const onnx::Plan& plan, onnx::HeadFamily family) {
    if (document.producer == "Stoker") return {};
    // A graph that starts by dividing by 255, and perhaps by a deviation.
    const onnx::PlannedLayer& first = plan.layers[0];
    const auto is_small = [](float scale) { return std::abs(scale) < 0.05F; };
    const bool divides =
        first.is_affine && first.convolution && std::ranges::all_of(first.convolution->kernel, is_small);
    const bool is_yolox = family == onnx::HeadFamily::centre;
    return {is_yolox || divides, is_yolox && plan.input.channels == 3};
}

/// A convolution that scales each of three channels, as one that can also mix them.
void ungroup(ImportedConvolution& c) {
    c.kernel = {c.kernel[0], 0, 0, 0, c.kernel[1], 0, 0, 0, c.kernel[2]};
    c.groups = 1;
}

void convert_pixels(onnx::Plan& plan, PixelForm form) {
    constexpr const char* kCannot =
        "it takes other pixels than RGB from 0 to 1, and its first layer cannot make up for that";
    for (onnx::PlannedLayer& layer : plan.layers) {
        if (!form.is_bytes || layer.inputs[0][0].layer != kNetworkInput) continue;
        if (!layer.convolution) throw Error(kCannot);
        ImportedConvolution& c = *layer.convolution;
        if (form.is_bgr && layer.is_affine && c.filters == 3) ungroup(c);
        if (form.is_bgr && c.groups != 1) throw Error(kCannot);
        for (float& weight : c.kernel) weight *= 255;
        const size_t cells = static_cast<size_t>(c.size) * c.size;
        for (size_t start = 0; form.is_bgr && start + 3 * cells <= c.kernel.size(); start += 3 * cells)
            std::swap_ranges(&c.kernel[start], &c.kernel[start + cells], &c.kernel[start + 2 * cells]);
    }
}

NetworkBuilder build(const Document& document, const ImportOptions& options) {
    refuse_what_we_lack(document);
    const Shape input = read_input_shape(document);
    onnx::TracedGraph graph =
        trace_graph(document, input, std::max<int64_t>(document.inputs[0].shape[0], 1), options.stop);
    const onnx::HeadFamily family = add_heads(graph);
    onnx::Plan& plan = graph.body;
    plan.merge_layers();
    const PixelForm form = find_pixel_form(document, plan, family);
    convert_pixels(plan, form);

    NetworkBuilder builder(input);
    builder.describe(fmt::format("The source is taken to read {} from 0 to {}.{}",
                                 input.channels == 1 ? "grey"
                                 : form.is_bgr       ? "BGR"
                                                     : "RGB",
                                 form.is_bytes ? 255 : 1,
                                 form.is_bytes ? " The first layer makes up for that." : ""));
    builder.describe(fmt::format("Its batch norm was put back from the statistics of {}.",
                                 options.images.empty() ? "generated pictures" : "the given images"));
    builder.describe("To change the length of a run, change only max_batches.");
    builder.set_net("letter_box", onnx::property(document, "letter_box") == "0" ? "0" : "1");
    write_plan(std::move(plan), builder);
    return builder;
}

}  // namespace

ImportedNetwork import_onnx(const Path& path, const ImportOptions& options) {
    const std::string file = to_text(path);
    const Document document = onnx::read_document(path);
    const NetworkBuilder builder = [&] {
        try {
            return build(document, options);
        } catch (const ImportStopped&) {
            throw;
        } catch (const Error& error) {
            fail("{}: {}", file, error.what());
        }
    }();
    ImportedNetwork network = builder.finish({file, onnx::property(document, "license")});
    network.class_names = read_class_names(document, network.model.classes, file);
    measure_batch_norm(network.model, network.parameters, options.images, {DeviceKind::cpu}, options.stop);
    return network;
}

}  // namespace stoker
