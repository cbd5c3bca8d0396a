#include "stoker/project/project.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "project/custom_cfg.h"
#include "project/new_files.h"
#include "project/split.h"
#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"
#include "stoker/project/anchors.h"

namespace stoker {
namespace {

constexpr double kValidShare = 0.2;
/// More would only slow the mAP checks down.
constexpr double kMostValidationImages = 5000;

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

/// Not canonical: labels lie beside a link, not beside what it points to.
Path whole_path(const Path& path) {
    const Path whole = absolute_path(path);
    return real_path(whole.parent_path()) / whole.filename();
}

/// Polygons and keypoints come in .txt files too, but Darknet would misread them.
bool has_darknet_labels(const Dataset& set) {
    constexpr int kWordsInLabel = 5;
    if (set.layout() != Layout::darknet) return false;
    for (size_t i = 0; i < set.size(); ++i) {
        if (set.truths(i).empty()) continue;
        const Path file = label_path_for(set.image_path(i));
        if (!path_exists(file)) return false;
        const std::string text = read_text(file);
        for (const std::string_view line : split(text, '\n')) {
            if (std::ranges::count_if(split(line, ' '), [](std::string_view word) {
                    return parse_number(word).has_value();
                }) > kWordsInLabel)
                return false;
        }
    }
    return true;
}

/// The data set as it was given.
struct Source {
    Dataset training, validation;
    std::vector<std::string> class_names;
    bool has_darknet_labels = false;
};

/// A doubt about the classes would be written into the project's names and cfg, so it stops `init`.
/// A validation set is small and has gaps by nature: its classes are held against those of `training`.
Dataset load_set(const DataFile& data, const DataPath& set, const DatasetOptions& options,
                 const Dataset& training) {
    constexpr int kMostNewClasses = 100;
    Diagnostics found, diagnostics;
    Dataset dataset = Dataset::load(data, set, options, found);
    const bool may_have_gaps =
        !training.empty() && dataset.class_count() <= training.class_count() + kMostNewClasses;
    for (Finding finding : found.findings()) {
        const std::string_view kind = finding.kind;
        if (kind == "stray_class" && may_have_gaps) continue;
        finding.is_error |= kind == "counted_from_1" || kind == "stray_class";
        diagnostics.add(std::move(finding));
    }
    diagnostics.report();
    return dataset;
}

Source read_source(const ProjectOptions& options) {
    Diagnostics diagnostics;
    DataFile data = read_data_file(options.source, diagnostics);
    diagnostics.report();
    if (!options.names.empty()) {
        data.listed_names.clear();
        data.names.found = {options.names};
    }
    Source source;
    source.training = load_set(data, data.train, {.for_training = true}, {});
    if (data.has_valid) {
        source.validation =
            load_set(data, data.valid, {.class_names = source.training.class_names()}, source.training);
    }

    source.class_names = source.training.class_names();
    const int classes = std::max(source.training.class_count(), source.validation.class_count());
    if (std::ssize(source.class_names) < classes) {
        print_warning(
            "no names were found for the classes from {0} on, so they are called class_{0} and so on. Give "
            "-names FILE, or edit the .names file.",
            source.class_names.size());
    }
    while (std::ssize(source.class_names) < classes)
        source.class_names.push_back(fmt::format("class_{}", source.class_names.size()));
    source.has_darknet_labels = has_darknet_labels(source.training) && has_darknet_labels(source.validation);
    return source;
}

struct Split {
    Images training, validation;
    bool kept = false;
};

Split split_images(const Source& source, const ProjectOptions& options) {
    Images all = images_of(source.training);
    std::set<Path> trained;
    for (const LabelledImage& image : all) trained.insert(whole_path(to_path(image.file)));
    Images others = images_of(source.validation);
    if (const size_t repeats = std::erase_if(others, [&](const LabelledImage& image) {
            return trained.contains(whole_path(to_path(image.file)));
        })) {
        print_warning("{} validation images are training images too, and count only as those.", repeats);
    }
    if (!others.empty() && !options.valid_share) return {std::move(all), std::move(others), true};

    all.insert(all.end(), others.begin(), others.end());
    const double share =
        options.valid_share.value_or(std::min(kValidShare, kMostValidationImages / all.size()));
    const std::vector<bool> chosen =
        choose_validation(all, static_cast<int>(source.class_names.size()), share, options.seed);
    Split split;
    for (size_t i = 0; i < all.size(); ++i) (chosen[i] ? split.validation : split.training).push_back(all[i]);
    return split;
}

/// Links the images into `folder`, each with a label file in Darknet's format. Returns their list.
std::string convert(const Images& images, const Path& folder, NewFiles& files) {
    std::string list;
    std::set<std::string> stems;
    for (const LabelledImage& image : images) {
        const Path original = whole_path(to_path(image.file));
        std::string stem = to_text(original.stem());
        for (int serial = 2; !stems.insert(lower_case(stem)).second; ++serial)
            stem = fmt::format("{}_{}", to_text(original.stem()), serial);
        std::string labels;
        for (const auto& [box, class_id] : image.truths)
            labels += fmt::format("{} {} {} {} {}\n", class_id, box.x, box.y, box.w, box.h);
        const Path link = folder / to_path(stem + to_text(original.extension()));
        files.link(link, original);
        files.add(folder / to_path(stem + ".txt"), std::move(labels));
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
    } else if (const auto absent = std::ranges::count(validation, 0U)) {
        print_warning("{} of the {} classes have no validation box. Each counts as an AP of 0.", absent,
                      count);
    }
    return classes;
}

}  // namespace

Project make_project(const ProjectOptions& options) {
    const Template model = Template::find(options.model);
    const std::string name = options.name.empty() ? name_of(options.source) : plain_name(options.name);
    if (name.empty()) throw UsageError("-name needs a letter or a digit");
    const Source source = read_source(options);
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
    std::string data = fmt::format("classes = {}\n", classes);
    const auto add_list = [&](std::string_view key, const Images& images) {
        const std::string stem = fmt::format("{}_{}", name, key);
        files.add(options.folder / to_path(stem + ".txt"),
                  source.has_darknet_labels ? list_of(images)
                                            : convert(images, options.folder / to_path(stem), files));
        data += fmt::format("{} = {}.txt\n", key, stem);
    };
    add_list("train", split.training);
    if (!split.validation.empty()) add_list("valid", split.validation);
    std::string names;
    for (const std::string& class_name : source.class_names) names += class_name + '\n';
    files.add(options.folder / to_path(name + ".names"), names);
    files.add(options.folder / to_path(project.data_file),
              data + fmt::format("names = {}.names\nbackup = backup\n", name));
    files.add(options.folder / to_path(project.cfg_file), std::move(cfg.text));
    files.write();
    // Darknet does not make this folder itself.
    prepare_folder(options.folder / "backup");
    return project;
}

}  // namespace stoker
