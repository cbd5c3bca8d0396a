#include "stoker/project/project.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "project/choice.h"
#include "project/custom_cfg.h"
#include "project/new_files.h"
#include "project/read_back.h"
#include "project/writer.h"
#include "stoker/base/console.h"
#include "stoker/base/fields.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/process.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/check/mirroring.h"
#include "stoker/config/set_files.h"
#include "stoker/project/anchors.h"

namespace stoker {
namespace {

using Images = std::vector<LabelledImage>;

/// Darknet drops the blanks of a .data file, and names its checkpoints after the cfg up to the first dot.
std::string plain_name(std::string name) {
    for (char& letter : name) {
        const auto byte = static_cast<unsigned char>(letter);
        if (byte < 0x80 && std::isalnum(byte) == 0 && letter != '-') letter = '_';
    }
    return name.substr(std::min(name.find_first_not_of("-_"), name.size()));
}

/// After the nearest folder whose name says something.
std::string name_of(const Path& source) {
    constexpr std::array<std::string_view, 8> kCommonNames{
        "", "images", "img", "jpegimages", "annotations", "train", "data", "obj_train_data"};
    Path folder = normal_path(absolute_path(source));
    if (!is_folder(folder)) folder = folder.parent_path();
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
        const std::string name = plain_name(to_text(folder.filename()));
        if (std::ranges::find(kCommonNames, lower_case(name)) == kCommonNames.end()) return name;
    }
    return "obj";
}

/// A box without an area, which COCO's validation keeps, would cost its image in a .txt file.
std::string label_lines(std::span<const Truth> truths) {
    std::string lines;
    for (const auto& [box, class_id] : truths) {
        if (box.w > 0 && box.h > 0)
            lines += fmt::format("{} {} {} {} {}\n", class_id, box.x, box.y, box.w, box.h);
    }
    return lines;
}

/// Part of a file's name, fit for a line of a list.
std::string listable(const Path& part) {
    std::string text = to_valid_utf8(to_text(part));
    std::ranges::replace_if(
        text, [](unsigned char letter) { return letter < ' ' || letter == '\\'; }, '_');
    return std::string(trim(text));
}

enum class Boxes { wanted, difficult };

/// Links the images into `folder`, each with a label file in Darknet's format. Returns their list.
std::string convert(const Images& images, Boxes boxes, const Path& folder, NewFiles& files) {
    std::string list;
    std::set<std::string> stems;
    for (const LabelledImage& image : images) {
        const Path original = whole_path(to_path(image.file));
        const std::string own_stem = listable(original.stem());
        std::string stem = own_stem;
        for (int serial = 2; !stems.insert(lower_case(stem)).second; ++serial)
            stem = fmt::format("{}_{}", own_stem, serial);
        const Path link = folder / to_path(stem + listable(original.extension()));
        files.link(link, original);
        // An empty file would say that an image which nobody has labelled is meant as a background.
        if (image.is_labelled || boxes == Boxes::difficult) {
            files.add(folder / to_path(stem + ".txt"),
                      label_lines(boxes == Boxes::wanted ? image.truths : image.difficult));
        }
        list += to_text(whole_path(link)) + '\n';
    }
    return list;
}

std::string list_of(const Images& images) {
    std::string list;
    for (const LabelledImage& image : images) list += to_text(whole_path(to_path(image.file))) + '\n';
    return list;
}

std::vector<ClassSummary> summarise(const std::vector<std::string>& names, const Split& split) {
    const int count = static_cast<int>(names.size());
    const std::vector<size_t> training = count_boxes(split.training, count),
                              validation = count_boxes(split.validation, count);
    std::vector<ClassSummary> classes;
    classes.reserve(count);
    for (int id = 0; id < count; ++id) classes.push_back({names[id], training[id], validation[id]});
    if (split.validation.empty()) {
        print_warning(
            "no image can be spared for validation, so any mAP will be that of the training images.");
    }
    return classes;
}

/// A name that would lose its own quotes or its last comma on reading is put in quotes.
std::string names_file(const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) {
        if (unquote(name) == name) {
            text += name + '\n';
            continue;
        }
        text += '"';
        for (const char letter : name) text.append(letter == '"' ? 2 : 1, letter);
        text += "\"\n";
    }
    return text;
}

/// Plans the lists, and any links and labels that they need. Returns their lines of the .data file.
std::string add_lists(const Source& source, const Split& split, const std::string& name,
                      const ProjectOptions& options, NewFiles& files) {
    const bool as_they_lie = source.can_be_listed();
    const bool has_difficult = std::ranges::any_of(
        split.measured(), [](const LabelledImage& image) { return !image.difficult.empty(); });
    std::string lines;
    const auto add = [&](std::string_view key, const Images& images, Boxes boxes) {
        const std::string stem = fmt::format("{}_{}", name, key);
        files.add(options.folder / to_path(stem + ".txt"),
                  as_they_lie && boxes == Boxes::wanted
                      ? list_of(images)
                      : convert(images, boxes, options.folder / to_path(stem), files));
        lines += fmt::format("{} = {}.txt\n", key, stem);
    };
    add("train", split.training, Boxes::wanted);
    if (!split.validation.empty()) add("valid", split.validation, Boxes::wanted);
    if (has_difficult) add("difficult", split.measured(), Boxes::difficult);
    if (has_difficult && source.has_crowds()) {
        print_warning(
            "Darknet's labels have no crowds, so these become difficult objects, and a detection inside one "
            "counts as "
            "false. For COCO's rules, give `detector map` the data set itself.");
    }
    return lines;
}

std::string cfg_name(const ProjectData& data, const Basis& basis, const ProjectDesign& design) {
    const std::string prefix = data.name + '-', model = plain_name(basis.model.name);
    // An earlier project's cfg has the name already. `init` repeats it, as both may share a folder.
    return (design.is_chosen && model.starts_with(prefix) ? model : prefix + model) + ".cfg";
}

/// Says what it decides on its own.
CfgPlan plan_cfg(const ProjectData& data, const Basis& basis, const ProjectDesign& design,
                 const ProjectOptions& options) {
    const Model model = shaped_model(basis.model, data.classes(), options.size);
    const Size input{model.net.width, model.net.height};
    const bool expects_backbone = !basis.model.backbone().empty();
    const bool decides_all = design.is_chosen || expects_backbone || !options.pretrained.empty();
    CfgPlan plan{.has_chosen_size = design.is_chosen,
                 .is_undivided = decides_all,
                 .start = basis.backbone > 0 ? basis.description : "",
                 .backbone = basis.backbone,
                 .has_trained_heads = basis.has_heads,
                 .is_from_scratch = decides_all && basis.backbone == 0};

    const AugmentSettings& own = model.net.augment;
    // Darknet would train on whole pictures, with anchors that were fitted to tiles.
    const std::optional<bool> wish = options.modern ? options.tile : options.tile.value_or(false);
    plan.tile_scale = design.is_chosen                          ? design.tile_scale
                      : own.tile && options.tile.value_or(true) ? own.tile_scale
                                                                : choose_tile_scale(data.facts, input, wish);
    plan.samples = epoch_samples(data.facts, input, plan.tile_scale);
    if (plan.tile_scale > 0) {
        print_line(
            "Tiles:     at {:.0f}% of the photos' resolution, where a small object has {:.0f} pixels. In a "
            "whole "
            "picture it would have {:.0f}. -no_tile refuses tiles.",
            100 * plan.tile_scale, plan.tile_scale * data.facts.small_share * data.facts.photo_side(),
            data.facts.small_pixels(input));
    }

    const std::vector<std::string>& names = data.source.class_names;
    if (const auto mirrored = own.flip ? find_mirrored_classes(names) : std::nullopt;
        mirrored && decides_all) {
        print_line("Mirroring: off, as it would turn `{}` into `{}`.", mirrored->first, mirrored->second);
        plan.mirrors = false;
    } else if (mirrored) {
        Diagnostics diagnostics;
        warn_of_mirroring(names, {to_text(options.folder / to_path(cfg_name(data, basis, design)))},
                          diagnostics);
        diagnostics.report();
    }
    return plan;
}

}  // namespace

std::string project_name(const ProjectOptions& options) {
    std::string name = options.name.empty() ? name_of(options.source) : plain_name(options.name);
    if (name.empty()) throw UsageError("-name needs a letter or a digit");
    return name;
}

Path start_file_of(const Path& cfg) {
    return cfg.parent_path() / to_path(to_text(cfg.stem()) + "_start.weights");
}

ProjectData::ProjectData(const ProjectOptions& options)
    : name(project_name(options)),
      source(options),
      split(split_images(source, options)),
      facts(measure_set(split)) {}

Project make_project(const ProjectOptions& options) {
    // A slip in the name shows before a large set is read.
    Template model = Template::find(options.model.empty() ? "yolov4-tiny" : options.model);
    const ProjectData data(options);
    return write_project(data,
                         names_weights(options)
                             ? load_named_basis(options, data.split.training, data.classes())
                             : load_own_basis(std::move(model), options),
                         {}, options);
}

Project write_project(const ProjectData& data, Basis basis, const ProjectDesign& design,
                      const ProjectOptions& options) {
    const std::string& name = data.name;
    const Source& source = data.source;
    const Split& split = data.split;
    const int classes = data.classes();
    CustomCfg cfg =
        customise(basis.model, split.training, classes, plan_cfg(data, basis, design, options), options);
    Project project{.data_file = name + ".data",
                    .cfg_file = cfg_name(data, basis, design),
                    .training_images = split.training.size(),
                    .validation_images = split.validation.size(),
                    .kept_split = split.kept,
                    .classes = summarise(source.class_names, split),
                    .recipe = cfg.recipe};

    NewFiles files;
    const std::string lists = add_lists(source, split, name, options, files);
    files.add(options.folder / to_path(name + ".names"), names_file(source.class_names));
    files.add(options.folder / to_path(project.data_file),
              fmt::format("classes = {}\n{}names = {}.names\nbackup = backup\n{}", classes, lists, name,
                          source.first_pixel() == 0 ? "first_pixel = 0\n" : ""));
    files.add(options.folder / to_path(project.cfg_file), std::move(cfg.text));
    if (basis.backbone > 0) {
        Path start = start_file_of(to_path(project.cfg_file));
        project.weights_file = to_text(start);
        files.add(options.folder / start, start_weights(basis, cfg.recipe.size, split.training, options));
        if (!basis.class_names.empty())
            files.add(options.folder / start.replace_extension(".names"), names_file(basis.class_names));
    }
    files.write();
    try {
        project.warned_of = read_back(options.folder, project, source, split);
    } catch (const Error& error) {
        files.take_back();
        fail("{}\nThe project failed its own check, so its new files were removed.", error.what());
    }
    if (source.warned_of.contains("wrong_size")) {
        print_note(
            "The project's labels give no image sizes, so only a check of the data set shows the misplaced "
            "boxes, all of them in bad.list:\n  darknet detector check {} {}",
            shell_word(to_text(options.source)),
            shell_word(to_text(options.folder / to_path(project.cfg_file))));
    }
    // Darknet does not make this folder itself.
    prepare_folder(options.folder / "backup");
    return project;
}

}  // namespace stoker
