#include "model/layer_readers.h"

#include <algorithm>
#include <array>

#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr Range<int> kStrides{1, 1024};
constexpr Range<int> kChannels{1, 1 << 20};

Activation read_activation(SectionReader& section, Activation fallback) {
    return section.choice<Activation>("activation", fallback,
                                      {{"linear", Activation::linear},
                                       {"leaky", Activation::leaky},
                                       {"relu", Activation::relu},
                                       {"logistic", Activation::logistic},
                                       {"mish", Activation::mish},
                                       {"swish", Activation::swish}});
}

std::vector<int> read_references(SectionReader& section, std::string_view key, const Model& model) {
    const int self = static_cast<int>(model.layers.size());
    if (section.find(key) == nullptr) {
        section.diagnostics().error(section.where(key), "[{}] needs a line {}=", section.section().name, key);
    }
    std::vector<int> layers;
    for (const int written : section.integers(key)) {
        int layer = written < 0 ? self + written : written;
        if (layer < 0 || layer >= self) {
            section.diagnostics().error(section.where(key),
                                        "{}: {} is not an earlier layer; this one is number {}", key, written,
                                        self);
            return {};
        }
        // Darknet's dropout works in place, so later layers see the dropped values under either number.
        while (layer + 1 < self && model.layers[layer + 1].as<DropoutLayer>() != nullptr) ++layer;
        layers.push_back(layer);
    }
    return layers;
}

void read_convolution(SectionReader& section, Model& /*model*/, Layer& layer) {
    ConvolutionLayer c;
    c.filters = section.integer("filters", 1, kChannels);
    c.size = section.integer("size", 1, {1, 255});
    const int stride = section.integer("stride", 1, kStrides);
    c.stride_x = section.integer("stride_x", stride, kStrides);
    c.stride_y = section.integer("stride_y", stride, kStrides);
    c.groups = section.integer("groups", 1, kChannels);
    const int dilation = section.integer("dilation", 1, kStrides);
    c.dilation = c.size == 1 ? 1 : dilation;
    int padding = section.integer("padding", 0, {0, 1024});
    if (section.flag("pad")) padding = c.size / 2;
    c.padding = padding * c.dilation;
    if (c.dilation > 1 && 2 * padding != c.size - 1) {
        section.diagnostics().error(section.where("dilation"), "dilation needs an odd size and pad=1");
    }
    c.batch_normalize = section.flag("batch_normalize");
    c.activation = read_activation(section, Activation::logistic);
    c.dont_load = section.flag("dontload");
    c.dont_load_scales = section.flag("dontloadscales");
    section.refuse({"antialiasing", "flipped", "xnor", "binary", "bin_output", "cbn", "sway", "rotate",
                    "stretch", "stretch_sway", "assisted_excitation", "coordconv", "grad_centr", "reverse"});
    if (section.find("share_index") != nullptr) {
        section.diagnostics().error(section.where("share_index"), "share_index is not supported");
    }
    section.ignore({"stream", "wait_stream", "angle", "dot"});
    layer.kind = c;
}

void read_max_pool(SectionReader& section, Model& /*model*/, Layer& layer) {
    constexpr int kLargest = 16;  // a window's winner is kept in one byte
    MaxPoolLayer pool;
    const int stride = section.integer("stride", 1, {1, kLargest});
    pool.stride_x = section.integer("stride_x", stride, kStrides);
    pool.stride_y = section.integer("stride_y", stride, kStrides);
    pool.size = section.integer("size", stride, {1, kLargest});
    pool.padding = section.integer("padding", pool.size - 1, {0, 2 * (pool.size - 1)});
    section.refuse({"antialiasing", "maxpool_depth", "maxpool_zero_nonmax"});
    section.ignore({"out_channels"});
    layer.kind = pool;
}

void read_route(SectionReader& section, Model& model, Layer& layer) {
    RouteLayer route;
    layer.inputs = read_references(section, "layers", model);
    route.groups = section.integer("groups", 1, kChannels);
    route.group_id = section.integer("group_id", 0, {0, route.groups - 1});
    section.ignore({"stream", "wait_stream"});
    layer.kind = route;
}

void read_shortcut(SectionReader& section, Model& model, Layer& layer) {
    for (const int source : read_references(section, "from", model)) layer.inputs.push_back(source);
    section.choice<bool>("weights_type", false, {{"none", false}});
    section.ignore({"weights_normalization"});
    layer.kind = ShortcutLayer{read_activation(section, Activation::linear)};
}

void read_upsample(SectionReader& section, Model& /*model*/, Layer& layer) {
    UpsampleLayer upsample{section.integer("stride", 2, {-64, 64}), section.number("scale", 1)};
    if (upsample.stride == 0) {
        section.diagnostics().error(section.where("stride"), "stride must not be 0");
        upsample.stride = 1;
    }
    layer.kind = upsample;
}

void read_dropout(SectionReader& section, Model& /*model*/, Layer& layer) {
    section.refuse({"dropblock"});
    section.ignore({"dropblock_size_abs", "dropblock_size_rel"});
    layer.kind = DropoutLayer{section.number("probability", 0.2F, {0, 0.999F})};
}

LayerTraining read_training(SectionReader& section) {
    constexpr Range<int> kCount{0, INT_MAX};
    return {.learning_rate = section.number("learning_rate", 1, {0, INFINITY}),
            .stop_backward = section.integer("stopbackward", 0, kCount),
            .only_forward = section.flag("onlyforward"),
            .dont_update = section.integer("dont_update", 0, kCount),
            .burnin_update = section.integer("burnin_update", 0, kCount),
            .train_only_bn = section.flag("train_only_bn"),
            .clip = section.number("clip", 0, {0, INFINITY})};
}

struct LayerType {
    const char* name;
    const char* alias;
    void (*read)(SectionReader&, Model&, Layer&);
};

/// In the order of Layer::kind's alternatives.
constexpr std::array<LayerType, std::variant_size_v<decltype(Layer::kind)>> kLayerTypes = {{
    {"convolutional", "conv", read_convolution},
    {"maxpool", "max", read_max_pool},
    {"route", "route", read_route},
    {"shortcut", "shortcut", read_shortcut},
    {"upsample", "upsample", read_upsample},
    {"dropout", "dropout", read_dropout},
    {"yolo", "yolo", read_yolo},
}};

void report_unknown_section(SectionReader& section) {
    std::vector<std::string> names;
    std::string list;
    for (const LayerType& type : kLayerTypes) {
        names.emplace_back(type.name);
        list += fmt::format("{}[{}]", list.empty() ? "" : ", ", type.name);
    }
    const Section& unknown = section.section();
    const auto meant = nearest_word(unknown.name, names);
    section.diagnostics().error(
        unknown.where, "[{:.60}] is not supported. {}", unknown.name,
        meant ? fmt::format("Did you mean [{}]?", *meant) : fmt::format("The layers are {}.", list));
}

}  // namespace

const char* Layer::type_name() const {
    return kLayerTypes[kind.index()].name;
}

void read_layer(SectionReader& section, Model& model) {
    const std::string& name = section.section().name;
    const auto type = std::ranges::find_if(
        kLayerTypes, [&](const LayerType& t) { return name == t.name || name == t.alias; });
    Layer layer;
    layer.where = section.section().where;
    if (type != kLayerTypes.end()) {
        layer.inputs = {static_cast<int>(model.layers.size()) - 1};
        type->read(section, model, layer);
        layer.training = read_training(section);
        section.report_unknown_keys();
    } else {
        report_unknown_section(section);  // the layer stays without inputs, and so without a shape
    }
    model.layers.push_back(std::move(layer));
}

}  // namespace stoker
