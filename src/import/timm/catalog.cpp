#include "import/timm/catalog.h"

#include <utility>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker::timm {
namespace {

// Tensors do not show strides, padding, activations or epsilon, so only these names are trusted.
// scripts/check_timm.py reads this table, and compares its entries with timm.
constexpr std::pair<Family, std::string_view> kDefaultModels[] = {
    {Family::resnet,
     "resnet10t.c3_in1k resnet14t.c3_in1k resnet18.a1_in1k resnet18d.ra2_in1k resnet26.bt_in1k "
     "resnet26d.bt_in1k resnet26t.ra2_in1k resnet34.a1_in1k resnet34d.ra2_in1k resnet50.a1_in1k "
     "resnet50d.ra2_in1k resnet101.a1h_in1k resnet101d.ra2_in1k resnet152.a1h_in1k resnet152d.ra2_in1k "
     "resnext50_32x4d.a1h_in1k resnext101_32x8d.tv_in1k seresnet50.a1_in1k seresnext26d_32x4d.bt_in1k "
     "seresnext50_32x4d.racm_in1k wide_resnet50_2.racm_in1k"},
    {Family::mobilenet_v2,
     "mobilenetv2_050.lamb_in1k mobilenetv2_100.ra_in1k mobilenetv2_110d.ra_in1k mobilenetv2_120d.ra_in1k "
     "mobilenetv2_140.ra_in1k efficientnet_lite0.ra_in1k"},
    {Family::mobilenet_v3_small,
     "mobilenetv3_small_050.lamb_in1k mobilenetv3_small_075.lamb_in1k mobilenetv3_small_100.lamb_in1k"},
    {Family::mobilenet_v3_large, "mobilenetv3_large_100.ra_in1k mobilenetv3_large_150d.ra4_e3600_r256_in1k"},
    {Family::mobilenet_v4,
     "mobilenetv4_conv_small_050.e3000_r224_in1k mobilenetv4_conv_small.e2400_r224_in1k "
     "mobilenetv4_conv_medium.e500_r256_in1k mobilenetv4_conv_large.e600_r384_in1k"},
    {Family::efficientnet,
     "efficientnet_b0.ra_in1k efficientnet_b1.ra4_e3600_r240_in1k efficientnet_b2.ra_in1k "
     "efficientnet_b3.ra2_in1k efficientnet_b4.ra2_in1k efficientnet_b5.sw_in12k_ft_in1k"},
    {Family::efficientnet_v2, "efficientnetv2_rw_t.ra2_in1k efficientnetv2_rw_s.ra2_in1k"}};

constexpr PinnedModel kPinnedModels[] = {
    {"mobilenetv4_conv_small.e2400_r224_in1k", "apache-2.0", "331fb803779522b685cf942e15f914fb6741c1eb",
     "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4", 15'223'016},
    {"mobilenetv3_small_100.lamb_in1k", "apache-2.0", "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
     "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697", 10'241'912},
    {"efficientnet_b0.ra_in1k", "apache-2.0", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
     "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd", 21'355'344},
    {"resnet18.a1_in1k", "apache-2.0", "491b427b45c94c7fb0e78b5474cc919aff584bbf",
     "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612", 46'807'446},
    {"resnet50.a1_in1k", "apache-2.0", "767268603ca0cb0bfe326fa87277f19c419566ef",
     "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb", 102'469'840}};

struct Row {
    Family family;
    std::string_view model;
};

std::vector<Row> all_rows() {
    std::vector<Row> rows;
    for (const auto& [family, models] : kDefaultModels) {
        for (const std::string_view model : split(models, ' ')) rows.push_back({family, model});
    }
    return rows;
}

std::optional<Row> find_row(std::string_view architecture) {
    for (const Row& row : all_rows()) {
        if (architecture_of(row.model) == architecture) return row;
    }
    return std::nullopt;
}

}  // namespace

std::optional<Family> find_family(std::string_view architecture) {
    const std::optional<Row> row = find_row(architecture);
    return row ? std::optional(row->family) : std::nullopt;
}

Family family_of(std::string_view architecture, std::string_view source) {
    if (const std::optional<Family> family = find_family(architecture)) return *family;
    if (architecture.starts_with("tf_")) {
        const std::string_view native = architecture.substr(3);
        fail("{}: {} was trained with TensorFlow's one-sided padding, which a cfg cannot describe. Take {}.",
             source, architecture, find_family(native) ? native : "a model without tf_ in its name");
    }
    std::vector<std::string> known;
    for (const Row& row : all_rows()) known.emplace_back(architecture_of(row.model));
    const std::optional<std::string> meant = nearest_word(architecture, known);
    fail(
        "{}: Stoker knows no architecture {}.{} It imports timm's MobileNets, EfficientNets and ResNets, "
        "such as "
        "mobilenetv4_conv_small, efficientnet_b0 and resnet18. docs/import.md lists them all.",
        source, architecture, meant ? fmt::format(" Did you mean {}?", *meant) : "");
}

std::string default_model(std::string_view architecture) {
    const std::optional<Row> row = find_row(architecture);
    return std::string(row ? row->model : "");
}

std::span<const PinnedModel> pinned_models() {
    return kPinnedModels;
}

}  // namespace stoker::timm
