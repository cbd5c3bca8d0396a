#include "project/basis.h"

#include <algorithm>
#include <string_view>

#include "project/choice.h"
#include "project/custom_cfg.h"
#include "project/neck.h"
#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/config/shipped.h"
#include "stoker/import/batch_statistics.h"
#include "stoker/import/import.h"
#include "stoker/model/weights.h"
#include "stoker/model/weights_layout.h"
#include "stoker/train/saved_names.h"

namespace stoker {
namespace {

std::string describe(const Origin& origin) {
    return origin.licence.empty() ? origin.source : fmt::format("{} ({})", origin.source, origin.licence);
}

/// "resnet18" for timm/resnet18.a1_in1k, and for resnet18/model.safetensors.
std::string short_name_of(const std::string& source) {
    Path path = normal_path(to_path(source));
    if (!path.has_filename() || path.stem() == "model") path = absolute_path(path).parent_path();
    const std::string name = to_text(path.filename());
    return name.substr(0, name.find('.'));
}

std::vector<Path> files_of_images(std::span<const LabelledImage> images) {
    std::vector<Path> files;
    files.reserve(images.size());
    for (const LabelledImage& image : images) files.push_back(to_path(image.file));
    return files;
}

/// A neck begins by going back to a finer scale, unless a head comes first.
int layers_before_neck(const Template& source, const Model& model) {
    if (const int marked = backbone_layers(source); marked > 0) return marked;
    const auto neck = std::ranges::find(model.layers, std::string_view("upsample"), &Layer::name);
    const std::vector<HeadLayer> head_layers = find_head_layers(model);
    const int first_of_heads = head_layers.empty() ? model.heads.front() : head_layers.front().layer;
    return std::max(1, std::min(static_cast<int>(neck - model.layers.begin()), first_of_heads));
}

/// Takes the first of the models that is made for this backbone, or else fits the first one's neck to it.
Basis under_neck(ImportedNetwork backbone, const std::string& source, std::span<const Template> models) {
    const auto own = std::ranges::find_if(
        models, [&](const Template& model) { return has_backbone(model, backbone.model); });
    Basis basis{.model = own != models.end() ? *own : models.front(),
                .description = describe(backbone.origin)};
    backbone.origin.source = source;  // as the cfg can name it
    if (backbone_layers(basis.model) == 0) {
        throw UsageError(
            fmt::format("{} is a backbone, and {} has no line `# neck` that says where its own ends. Leave "
                        "out -model, or "
                        "give stoker-n or stoker-s.",
                        backbone.origin.source, basis.model.file));
    }
    if (own == models.end()) {
        basis.model = with_backbone(basis.model, backbone);
        basis.model.name += '-' + short_name_of(backbone.origin.source);
    }
    basis.backbone = backbone_layers(basis.model);
    basis.weights = format_weights(backbone.model, backbone.parameters, basis.backbone);
    return basis;
}

std::vector<Template> necks_for(const ProjectOptions& options) {
    std::vector<Template> models;
    for (const std::string& name : options.model.empty() ? default_models(true) : std::vector{options.model})
        models.push_back(Template::find(name));
    return models;
}

/// The cfg of pets.weights, of backup/pets_best.weights or of yolov4-tiny.conv.29.
std::optional<Template> find_cfg_of(const Path& weights) {
    const std::string file = to_text(weights.filename());
    const std::string stem = file.substr(0, std::min(file.find(".conv."), file.rfind('.')));
    for (const std::string& name : {stem, stem.substr(0, stem.rfind('_'))}) {
        for (const char* folder : {".", ".."}) {
            const Path cfg = normal_path(weights.parent_path() / folder / to_path(name + ".cfg"));
            if (path_exists(cfg)) return Template::find(to_text(cfg));
        }
    }
    if (shipped_file(fmt::format("cfg/{}.cfg", stem))) return Template::find(stem);
    return std::nullopt;
}

std::optional<Model> try_model(const Template& source) {
    Diagnostics diagnostics;
    Model model = parse_model(source.text, source.file, diagnostics);
    return diagnostics.has_errors() ? std::nullopt : std::optional(std::move(model));
}

/// A copy that has seen no image, and so starts a run.
std::string as_new_start(const Path& weights) {
    constexpr int64_t kVersionBytes = 12;
    std::string bytes = read_file(weights);
    std::fill(bytes.begin() + kVersionBytes, bytes.begin() + read_weights_header(weights).bytes, '\0');
    return bytes;
}

Basis from_detector_weights(const Path& weights, Template source, int classes) {
    const Model model = shaped_model(source, classes);
    Basis basis{.model = std::move(source), .description = to_text(weights)};
    basis.backbone = layers_before_neck(basis.model, model);
    const std::optional<HeadSizes> other = find_other_heads(weights, model);
    if (!other) {
        Parameters parameters;
        const WeightsInfo info = read_weights(weights, model, parameters);
        if (info.layers == 0 || info.extra_bytes > 0) {
            fail("{}: it was not made for {}. Give the cfg that it was trained with as -model.",
                 to_text(weights), basis.model.file);
        }
        basis.weights = as_new_start(weights);
        basis.backbone = std::min(basis.backbone, info.layers);
        if (info.layers < std::ssize(model.layers)) return basis;
    }
    basis.has_heads = !other || other->anchors == head_sizes(model).anchors;
    const SavedNames saved = find_saved_names(weights, other ? other->classes : classes);
    if (!saved.is_guess || (other && path_exists(to_path(saved.source)))) basis.class_names = saved.names;
    if (!basis.class_names.empty()) basis.description += ", with the classes of " + saved.source;

    // What `import` has written has not seen an image, and has the statistics of made-up pictures.
    std::optional<Model> own = read_images_seen(weights) == 0 ? try_model(basis.model) : std::nullopt;
    if (own && holds_whole_model(weights, *own)) {
        Parameters parameters = read_complete_weights(weights, *own);
        basis.imported = ImportedNetwork{.model = std::move(*own), .parameters = std::move(parameters)};
    } else if (other) {
        basis.weights = as_new_start(weights);
    }
    return basis;
}

Basis from_weights(const Path& weights, const ProjectOptions& options, int classes) {
    read_weights_header(weights);  // that it is no such file comes before any word on its cfg
    const std::optional<Template> beside = find_cfg_of(weights);
    if (std::optional<Model> model = beside ? try_model(*beside) : std::nullopt;
        model && model->heads.empty()) {
        ImportedNetwork backbone{.cfg = beside->text, .model = std::move(*model)};
        backbone.parameters = read_complete_weights(weights, backbone.model, ExtraBytes::refuse);
        backbone.origin.source = to_text(weights);
        backbone.stage_ends = find_stage_ends(backbone.model, backbone.cfg);
        return under_neck(std::move(backbone), to_text(weights), necks_for(options));
    }
    if (!options.model.empty()) return from_detector_weights(weights, Template::find(options.model), classes);
    if (beside) return from_detector_weights(weights, *beside, classes);
    throw UsageError(fmt::format("{} needs its network. Put {} beside it, or give its cfg with -model.",
                                 to_text(weights), to_text(weights.filename().replace_extension(".cfg"))));
}

}  // namespace

bool names_weights(const ProjectOptions& options) {
    return !options.pretrained.empty() && lower_case(options.pretrained) != "none";
}

Basis load_named_basis(const ProjectOptions& options, std::span<const LabelledImage> training, int classes) {
    const Path path = expand_home(options.pretrained);
    if (extension_of(path) == ".weights" || to_text(path.filename()).find(".conv.") != std::string::npos)
        return from_weights(path, options, classes);
    if (extension_of(path) == ".onnx" && !options.model.empty())
        throw UsageError(fmt::format("{} brings its own network, so leave out -model", options.pretrained));

    // The statistics that count are measured later, at the size that is trained.
    constexpr size_t kFirstImages = 2;
    ImportedNetwork network = import_network(
        to_text(path), {.fold_normalization = true,
                        .images = files_of_images(training.first(std::min(training.size(), kFirstImages))),
                        .stop = options.stop});
    if (network.model.heads.empty()) return under_neck(std::move(network), to_text(path), necks_for(options));
    Basis basis{.model = Template{short_name_of(options.pretrained), options.pretrained, network.cfg},
                .description = describe(network.origin),
                .has_heads = true,
                .class_names = network.class_names};
    basis.backbone = layers_before_neck(basis.model, network.model);
    basis.imported = std::move(network);
    return basis;
}

Basis load_own_basis(Template model, const ProjectOptions& options) {
    const std::string source = model.backbone();
    if (source.empty() || !options.pretrained.empty()) return {.model = std::move(model)};
    ImportedNetwork backbone;
    try {
        backbone = import_network(source, {.fold_normalization = true, .stop = options.stop});
    } catch (const ImportStopped&) {
        throw;
    } catch (const Error& error) {
        fail(
            "{}\n{} starts from that backbone. Give a copy of it, or other weights, with -pretrained FILE, "
            "or "
            "train from random weights with -pretrained none.",
            error.what(), model.name);
    }
    return under_neck(std::move(backbone), source, std::span(&model, 1));
}

Basis load_any_basis(std::span<const Template> models, size_t chosen, const ProjectOptions& options) {
    std::string first_fault;
    for (size_t step = 0; step < models.size(); ++step) {
        try {
            Basis basis = load_own_basis(models[(chosen + step) % models.size()], options);
            basis.stands_in = step > 0;
            if (basis.stands_in) {
                print_warning("{} would suit this run, but its backbone cannot be had, so {} is trained. {}",
                              models[chosen].name, basis.model.name, split(first_fault, '\n')[0]);
            }
            return basis;
        } catch (const ImportStopped&) {
            throw;
        } catch (const Error& error) {
            if (step == 0) first_fault = error.what();
        }
    }
    throw Error(first_fault);
}

std::string start_weights(Basis& basis, Size input, std::span<const LabelledImage> training,
                          const ProjectOptions& options) {
    if (!basis.imported) return std::move(basis.weights);
    const Model model = basis.imported->model.resized(input.width, input.height);
    Parameters& parameters = basis.imported->parameters;
    measure_batch_norm(model, parameters, files_of_images(training),
                       {.kind = DeviceKind::cpu, .threads = options.threads}, options.stop);
    return format_weights(model, parameters, static_cast<int>(model.layers.size()));
}

}  // namespace stoker
