#include "stoker/project/project.h"
#include "stoker/config/set_files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "project/custom_cfg.h"
#include "project/new_files.h"
#include "project/read_back.h"
#include "project/source.h"
#include "project/split.h"
#include "stoker/base/console.h"
#include "stoker/base/fields.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/process.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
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

}  // namespace

Project make_project(const ProjectOptions& options) {
    const Template model = Template::find(options.model.empty() ? "yolov4-tiny" : options.model);
    const std::string name = options.name.empty() ? name_of(options.source) : plain_name(options.name);
    if (name.empty()) throw UsageError("-name needs a letter or a digit");
    Source source(options);
    const Split split = split_images(source, options);
    const size_t classes = source.class_names.size();
    CustomCfg cfg = customise(model, split.training, static_cast<int>(classes), options);
    Project project{.data_file = name + ".data",
                    .cfg_file = fmt::format("{}-{}.cfg", name, plain_name(model.name)),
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
    files.write();
    try {
        read_back(options.folder, project, source, split);
    } catch (const Error& error) {
        files.take_back();
        fail("{}\nThe project failed its own check, so its new files were removed.", error.what());
    }
    if (source.kinds_told.contains("wrong_size")) {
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
