#include "import/timm/model_card.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <string_view>

#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/text.h"

namespace stoker::timm {
namespace {

using Json = nlohmann::json;

/// Those that leave the features alone, or that the tensors show.
constexpr std::string_view kHarmlessArguments[] = {"num_classes", "in_chans", "global_pool", "drop_rate",
                                                   "drop_path_rate"};

std::string text_at(const Json& object, const char* key) {
    const auto value = object.find(key);
    return value != object.end() && value->is_string() ? value->get<std::string>() : "";
}

std::vector<float> numbers_at(const Json& object, const char* key, const std::vector<float>& fallback,
                              const std::string& name) {
    const auto list = object.find(key);
    if (list == object.end()) return fallback;
    const auto is_sound = [](const Json& item) {
        return item.is_number() && std::abs(item.get<double>()) < 1e6;
    };
    if (!list->is_array() || !std::all_of(list->begin(), list->end(), is_sound))
        fail("{}: its \"{}\" is no list of numbers below a million", name, key);
    return list->get<std::vector<float>>();
}

void refuse_changed_architecture(const Json& config, const std::string& name) {
    const auto arguments = config.find("model_args");
    if (arguments == config.end() || !arguments->is_object()) return;
    for (auto argument = arguments->begin(); argument != arguments->end(); ++argument) {
        if (std::ranges::count(kHarmlessArguments, std::string_view(argument.key())) == 0)
            fail("{}: it changes the architecture's {}, which Stoker cannot follow", name, argument.key());
    }
}

/// A detector's strides need a multiple of 32.
int input_side(float pixels) {
    return 32 * static_cast<int>(std::clamp(std::ceil(pixels / 32), 1.F, 128.F));
}

}  // namespace

ModelCard read_config(const Path& config, const std::string& name) {
    if (file_info(config).bytes > kLargestCardFile)
        fail("{}: it is over the limit of {}", name, format_bytes(kLargestCardFile));
    const Json root = Json::parse(read_text(config), nullptr, false, true);
    if (!root.is_object()) fail("{}: it is damaged, or no JSON. Download it again.", name);
    const std::string architecture = text_at(root, "architecture");
    if (architecture.empty()) fail("{}: it names no \"architecture\", so this is not a timm model", name);

    ModelCard card;
    card.family = family_of(architecture_of(architecture), name);
    refuse_changed_architecture(root, name);
    // Before timm 0.8 these keys stood at the top.
    const Json& keys = root.contains("pretrained_cfg") ? root["pretrained_cfg"] : root;
    card.mean = numbers_at(keys, "mean", card.mean, name);
    card.deviation = numbers_at(keys, "std", card.deviation, name);
    if (card.mean.empty() || card.mean.size() != card.deviation.size() ||
        std::ranges::min(card.deviation) <= 0)
        fail("{}: it needs a \"mean\" and a positive \"std\" for each channel", name);
    if (const std::vector<float> size = numbers_at(keys, "input_size", {}, name); size.size() == 3) {
        card.height = input_side(size[1]);
        card.width = input_side(size[2]);
    }
    card.licence = text_at(keys, "license");
    return card;
}

std::string read_licence(const Path& readme) {
    const FileInfo info = file_info(readme);
    if (info.kind != FileKind::file || info.bytes > kLargestCardFile) return {};
    const std::string text = normalize_text(read_file(readme));
    if (!text.starts_with("---\n")) return {};
    std::string licence;
    for (const std::string_view line : split(std::string_view(text).substr(0, text.find("\n---")), '\n')) {
        // The name stands beside `license: other`.
        if (line.starts_with("license_name:") || (line.starts_with("license:") && licence.empty()))
            licence = trim(line.substr(line.find(':') + 1));
    }
    std::erase_if(licence, [](char letter) { return letter == '"' || letter == '\''; });
    return licence;
}

}  // namespace stoker::timm
