#include "import/timm/importer.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "import/file_format.h"
#include "import/hub/repository.h"
#include "import/hub/sha256.h"
#include "import/timm/backbone.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"

namespace stoker::timm {
namespace {

constexpr const char *kWeights = "model.safetensors", *kConfig = "config.json", *kReadme = "README.md";

ImportedNetwork translate(const SafetensorsFile& file, const ModelCard& card, const std::string& source,
                          const ImportOptions& options) {
    Backbone backbone(file, card, options.fold_normalization);
    card.family == Family::resnet ? add_resnet(backbone) : add_mobile_net(backbone, card.family);
    return backbone.finish({source, card.licence});
}

ModelCard card_of(const PinnedModel& model) {
    ModelCard card;
    card.family = family_of(architecture_of(model.name), model.name);
    card.licence = model.licence;
    return card;
}

/// The hub shows the README's licence, so that one counts.
void add_licence(ModelCard& card, const Path& readme) {
    if (std::string licence = read_licence(readme); !licence.empty()) card.licence = std::move(licence);
}

std::vector<Path> safetensors_in(const Path& folder) {
    std::vector<Path> files = list_folder(folder);
    std::erase_if(files, [](const Path& file) { return extension_of(file) != ".safetensors"; });
    return files;
}

const PinnedModel* recognize(const Path& file) {
    for (const PinnedModel& model : pinned_models()) {
        if (file_info(file).bytes == model.bytes && hub::sha256_of(read_file(file)) == model.sha256)
            return &model;
    }
    return nullptr;
}

/// MobileNetV2 is missing, as several other architectures have the same tensors.
std::optional<Family> guess_family(const SafetensorsFile& file) {
    const auto has = [&](const std::string& module) { return file.entries().contains(module + ".weight"); };
    if (has("layer1.0.conv1")) return Family::resnet;
    if (has("blocks.2.0.pw_exp.conv")) return Family::mobilenet_v4;
    if (has("blocks.5.0.conv") && has("blocks.0.0.se.conv_reduce")) return Family::mobilenet_v3_small;
    if (has("blocks.6.0.conv") && has("blocks.2.0.se.conv_reduce")) return Family::mobilenet_v3_large;
    if (has("blocks.6.0.se.conv_reduce") && has("blocks.0.0.se.conv_reduce")) return Family::efficientnet;
    return std::nullopt;
}

/// For a file without a config.json: by its name, or else by its tensors.
ModelCard guess_card(const Path& path, const SafetensorsFile& file) {
    const std::string stem = to_text(path.stem());
    const std::string_view architecture = architecture_of(stem);
    const bool is_named = find_family(architecture) || architecture.starts_with("tf_");
    const std::optional<Family> family = is_named ? family_of(architecture, file.name()) : guess_family(file);
    if (!family) {
        fail(
            "{}: its tensors are not those of a timm backbone that Stoker knows. If it is one, put the "
            "model's "
            "config.json beside it, in a folder of their own.",
            file.name());
    }
    print_warning(
        "{}: it has no config.json, so Stoker assumes ImageNet's input normalisation{}. To be sure, put both "
        "files in a folder of their own.",
        file.name(), is_named ? "" : ", and that it is no tf_ model or other variant with the same tensors");
    ModelCard card;
    card.family = *family;
    return card;
}

std::string describe(const hub::Repository& repository) {
    return fmt::format("{} on the Hugging Face hub, revision {}", repository.id(),
                       repository.commit().substr(0, 10));
}

}  // namespace

Path weights_in(const Path& folder) {
    if (path_exists(folder / kWeights)) return folder / kWeights;
    const std::vector<Path> files = safetensors_in(folder);
    if (files.empty()) fail("{}: the folder has no .safetensors file", to_text(folder));
    if (files.size() > 1) fail("{}: the folder has several .safetensors files. Name one.", to_text(folder));
    return files[0];
}

ImportedNetwork import_file(const Path& file, const ImportOptions& options) {
    const SafetensorsFile tensors(file, to_text(file));
    const std::string source = to_text(file.filename());
    if (const PinnedModel* model = recognize(file))
        return translate(tensors, card_of(*model), fmt::format("{}, a copy of timm/{}", source, model->name),
                         options);

    // Among other weights, there is no telling whose the config.json is.
    const Path folder = file.parent_path();
    if (!path_exists(folder / kConfig) || (file.filename() != kWeights && safetensors_in(folder).size() > 1))
        return translate(tensors, guess_card(file, tensors), source, options);
    ModelCard card = read_config(folder / kConfig, to_text(folder / kConfig));
    add_licence(card, folder / kReadme);
    return translate(tensors, card, source, options);
}

ImportedNetwork import_from_hub(std::string_view name, const hub::Settings& settings,
                                const ImportOptions& options) {
    const size_t at = std::min(name.find('@'), name.size());
    const std::string revision(at < name.size() ? name.substr(at + 1) : "main");
    std::string id(name.substr(0, at));
    if (id.find('/') == std::string::npos) id.insert(0, "timm/");
    const PinnedModel* pinned = nullptr;
    if (id.starts_with("timm/")) {
        std::string model = id.substr(id.find('/') + 1);
        family_of(architecture_of(model), name);
        if (architecture_of(model) == model) model = default_model(model);
        id = "timm/" + model;
        for (const PinnedModel& known : pinned_models()) {
            if (known.name == model && revision == "main") pinned = &known;
        }
    }

    hub::Repository repository(settings, id, revision, options.stop);
    ModelCard card;
    Path weights;
    if (pinned != nullptr) {
        card = card_of(*pinned);
        weights = repository.fetch_pinned(kWeights, {pinned->revision, pinned->sha256, pinned->bytes});
    } else {
        // The small file first, so that nobody waits for weights that will be refused.
        card = read_config(repository.fetch(kConfig, kLargestCardFile), fmt::format("{}/{}", id, kConfig));
        weights = repository.fetch(kWeights, kLargestImport);
        format_of(weights);
        add_licence(card, repository.fetch_if_there(kReadme, kLargestCardFile));
    }
    return translate(SafetensorsFile(weights, to_text(weights)), card, describe(repository), options);
}

}  // namespace stoker::timm
