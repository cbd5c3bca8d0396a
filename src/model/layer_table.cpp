#include <algorithm>

#include "model/layer_tools.h"
#include "model/reading.h"
#include "stoker/base/text.h"

namespace stoker {

LayerReader read_activation_layer, read_attention, read_average_pool, read_batch_norm, read_convolution,
    read_detect, read_dropout, read_gate, read_gaussian_yolo, read_implicit, read_local_average_pool,
    read_max_pool, read_region, read_reorg, read_route, read_shortcut, read_upsample, read_yolo;
extern const HeadTraits kDetectTraits, kGaussianYoloTraits, kRegionTraits, kYoloTraits;

namespace {

struct LayerType {
    const char *name, *alias;
    LayerReader* read;
    const HeadTraits* head = nullptr;
};

constexpr LayerType kLayerTypes[] = {
    {"convolutional", "conv", read_convolution},
    {"batchnorm", "batchnorm", read_batch_norm},
    {"activation", "activation", read_activation_layer},
    {"maxpool", "max", read_max_pool},
    {"avgpool", "avg", read_average_pool},
    {"local_avgpool", "local_avg", read_local_average_pool},
    {"route", "route", read_route},
    {"shortcut", "shortcut", read_shortcut},
    {"upsample", "upsample", read_upsample},
    {"dropout", "dropout", read_dropout},
    {"reorg", "reorg", read_reorg},
    {"reorg3d", "reorg3d", read_reorg},
    {"sam", "sam", read_gate},
    {"scale_channels", "scale_channels", read_gate},
    {"implicit", "implicit", read_implicit},
    {"attention", "attention", read_attention},
    {"detect", "detect", read_detect, &kDetectTraits},
    {"yolo", "yolo", read_yolo, &kYoloTraits},
    {"Gaussian_yolo", "Gaussian_yolo", read_gaussian_yolo, &kGaussianYoloTraits},
    {"region", "region", read_region, &kRegionTraits},
};

/// Darknet's other sections, which are no misspellings of ours.
constexpr std::string_view kLackedSections[] = {
    "conn",      "connected", "contrastive",   "conv_lstm", "cost",         "crnn",         "crop",
    "detection", "empty",     "gru",           "history",   "implicit_add", "implicit_mul", "local",
    "lrn",       "lstm",      "normalization", "rnn",       "silence",      "soft",         "softmax"};

const LayerType* find_type(std::string_view name) {
    const LayerType* type = std::ranges::find_if(
        kLayerTypes, [&](const LayerType& t) { return name == t.name || name == t.alias; });
    return type != std::end(kLayerTypes) ? type : nullptr;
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

void report_unknown_section(SectionReader& section) {
    std::vector<std::string> names;
    std::string list;
    for (const LayerType& type : kLayerTypes) {
        names.emplace_back(type.name);
        list += fmt::format("{}[{}]", list.empty() ? "" : ", ", type.name);
    }
    const Section& unknown = section.section();
    const bool lacked = std::ranges::count(kLackedSections, unknown.name) > 0;
    const auto meant = lacked ? std::nullopt : nearest_word(unknown.name, names);
    section.diagnostics().error(
        unknown.where, "[{:.60}] is not supported. {}", unknown.name,
        meant ? fmt::format("Did you mean [{}]?", *meant) : fmt::format("The layers are {}.", list));
}

}  // namespace

const HeadTraits* find_head_traits(std::string_view section) {
    const LayerType* type = find_type(section);
    return type != nullptr ? type->head : nullptr;
}

void read_layer(SectionReader& section, Model& model) {
    Layer layer;
    layer.where = section.section().where;
    if (const LayerType* type = find_type(section.section().name)) {
        layer.name = type->name;
        layer.inputs = {static_cast<int>(model.layers.size()) - 1};
        layer.kind = type->read(section, model, layer);
        if (type->head != nullptr) model.heads.push_back(static_cast<int>(model.layers.size()));
        layer.dont_load = section.flag("dontload");
        layer.dont_load_scales = section.flag("dontloadscales");
        layer.training = read_training(section);
        section.report_unknown_keys();
        // A shape that came from a default would be blamed on the layers that follow.
        if (section.is_refused({"filters", "size", "stride", "stride_x", "stride_y", "groups", "dilation",
                                "pad", "padding", "scale_wh", "batch_normalize", "atoms", "heads",
                                "key_dim"}))
            layer.inputs.clear();
    } else {
        report_unknown_section(section);  // the layer stays without inputs, and so without a shape
    }
    model.layers.push_back(std::move(layer));
}

}  // namespace stoker
