#include "stoker/model/model.h"

#include "model/reading.h"
#include "model/training_keys.h"
#include "stoker/base/buffer.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kMaxLayers = 10000;
constexpr size_t kMaxParameters = size_t{1} << 31;

void lay_out_parameters(Model& model, Diagnostics& diagnostics) {
    size_t end = 0;
    const auto place = [&](Layer& layer, bool trained) {
        for (ParameterArray& array : layer.parameters) {
            if (array.is_trained() == trained)
                array.offset = std::exchange(end, end + round_up(array.count, Model::kAlignment));
        }
    };
    for (int index = 0; index < std::ssize(model.layers); ++index) {
        Layer& layer = model.layers[index];
        if (layer.share_index < 0) layer.parameters = layer.kind->parameters({model, index});
        place(layer, true);
        if (end > kMaxParameters)
            return diagnostics.error(layer.where,
                                     "with this layer the network is past the limit of 2^31 parameters");
    }
    model.trainable_count = end;
    for (Layer& layer : model.layers) {
        place(layer, false);
        if (layer.share_index >= 0) layer.parameters = model.layers[layer.share_index].parameters;
    }
    model.parameter_count = end;
}

void check_fine_tune(const Model& model, SectionReader& net) {
    const FineTuneSettings& keys = model.net.fine_tune;
    int last = static_cast<int>(model.layers.size()) - 1;
    while (last >= 0 && !model.layers[last].owns_parameters()) --last;
    const auto leave_some = [&](std::string_view key, int layers) {
        if (layers == 0 || layers <= last) return;
        net.reject(
            key,
            "{}={} leaves nothing else to train, as the last layer with weights is number {}. Give the "
            "number of pretrained layers, without the head.",
            key, layers, last);
    };
    leave_some("backbone", keys.backbone);
    leave_some("frozen_layers", keys.frozen_layers);
}

void warn_of_unused_layers(const Model& model, Diagnostics& diagnostics) {
    const std::vector<bool> used = layers_in_use(model);
    for (size_t first = 0; first < used.size(); ++first) {
        if (used[first]) continue;
        size_t last = first;
        while (last + 1 < used.size() && !used[last + 1]) ++last;
        diagnostics.warn(model.layers[first].where,
                         "{} cannot reach a loss, as no head depends on {}. Check the layer numbers in the "
                         "[route] and [shortcut] layers that follow.",
                         first == last ? fmt::format("layer {}, [{}],", first, model.layers[first].name)
                                       : fmt::format("layers {} to {}", first, last),
                         first == last ? "it" : "them");
        first = last;
    }
}

}  // namespace

Model parse_model(std::string_view text, const std::string& file, Diagnostics& diagnostics,
                  const CfgOptions& options) {
    Model model;
    model.file = file;
    std::vector<Section> sections = parse_cfg(text, file, diagnostics);
    if (sections.size() < 2 || (sections[0].name != "net" && sections[0].name != "network")) {
        if (!diagnostics.has_errors()) {
            diagnostics.error(sections.empty() ? Location{file} : sections[0].where,
                              "a cfg must start with [net], followed by at least one layer");
        }
        return model;
    }
    if (sections.size() > kMaxLayers + 1) {
        diagnostics.error(sections[kMaxLayers + 1].where, "the network is past the limit of {} layers",
                          kMaxLayers);
        return model;
    }

    drop_needless_keys(sections, options.use);
    SectionReader net(sections[0], diagnostics);
    model.net = read_net_settings(net);
    std::vector<SectionReader> readers;
    for (size_t i = 1; i < sections.size(); ++i)
        read_layer(readers.emplace_back(sections[i], diagnostics), model);
    infer_shapes(model, diagnostics);
    check_heads(model, readers, options);
    if (!diagnostics.has_errors()) lay_out_parameters(model, diagnostics);
    if (!diagnostics.has_errors()) check_fine_tune(model, net);
    return model;
}

Model read_model(const Path& cfg, const CfgOptions& options) {
    Diagnostics diagnostics;
    Model model = parse_model(read_text(cfg), to_text(cfg), diagnostics, options);
    diagnostics.report();
    return model;
}

std::vector<bool> layers_in_use(const Model& model) {
    std::vector<bool> used(model.layers.size());
    for (const int head : model.heads) used[head] = true;
    for (size_t index = used.size(); index-- > 0;) {
        for (const int input : model.layers[index].inputs) {
            if (used[index] && input != kNetworkInput) used[input] = true;
        }
    }
    return used;
}

void check_detector(const Model& model, Diagnostics& diagnostics) {
    if (diagnostics.has_errors()) return;
    if (model.heads.empty()) {
        diagnostics.error({model.file},
                          "there is no [yolo] layer, nor a [detect], [region] or [Gaussian_yolo], so this is "
                          "not a detector");
    } else {
        warn_of_unused_layers(model, diagnostics);
    }
    if (model.net.channels != 1 && model.net.channels != 3) {
        diagnostics.error({model.file}, "channels={} in [net] must be 3 for colour images or 1 for grey",
                          model.net.channels);
    }
}

Model read_detector(const Path& cfg, const CfgOptions& options) {
    Model model = read_model(cfg, options);
    Diagnostics diagnostics;
    check_detector(model, diagnostics);
    diagnostics.report();
    return model;
}

Model Model::resized(int width, int height) const {
    Model model = *this;
    model.net.width = width;
    model.net.height = height;
    Diagnostics diagnostics;
    infer_shapes(model, diagnostics);
    diagnostics.report();
    return model;
}

double Model::forward_flops() const {
    double flops = 0;
    for (int index = 0; index < std::ssize(layers); ++index)
        flops += layers[index].kind->flops({*this, index});
    return flops;
}

std::string format_layer_table(const Model& model) {
    std::string table = "layer  line  type           window   output            GFLOP  inputs\n";
    for (size_t index = 0; index < model.layers.size(); ++index) {
        const Layer& layer = model.layers[index];
        table += fmt::format(
            "{:5} {:5}  {:14} {:8} {:16} {:6.3f} ", index, layer.where.line, layer.name, layer.kind->window(),
            fmt::format("{}x{}x{}", layer.shape.width, layer.shape.height, layer.shape.channels),
            layer.kind->flops({model, static_cast<int>(index)}) / 1e9);
        for (const int input : layer.inputs)
            table += input == kNetworkInput ? " image" : fmt::format(" {}", input);
        table += '\n';
    }
    return table;
}

}  // namespace stoker
