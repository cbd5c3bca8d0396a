#include "project/read_back.h"

#include <algorithm>
#include <array>
#include <set>

#include "stoker/base/text.h"
#include "stoker/check/check.h"

namespace stoker {
namespace {

/// Without repeats and empty boxes, which only some sets keep.
std::set<std::array<float, 5>> distinct(std::span<const Truth> truths) {
    std::set<std::array<float, 5>> boxes;
    for (const auto& [box, class_id] : truths) {
        if (box.w > 0 && box.h > 0) boxes.insert({box.x, box.y, box.w, box.h, static_cast<float>(class_id)});
    }
    return boxes;
}

template <typename Boxes>
void compare(const Dataset& set, std::span<const LabelledImage> images, Boxes LabelledImage::*boxes) {
    for (size_t i = 0; i < images.size(); ++i) {
        if (i < set.size() && set.list_position(i) == i &&
            distinct(set.truths(i)) == distinct(images[i].*boxes))
            continue;
        fail(
            "{}:{}: this entry does not give the image and the labels of {}. Other files may be in the way: "
            "give -out an empty folder.",
            set.source(), i + 1, images[i].file);
    }
}

}  // namespace

Topics read_back(const Path& folder, const Project& project, const Source& source, const Split& split) {
    Diagnostics of_files, found;
    const Path data_path = folder / to_path(project.data_file), cfg = folder / to_path(project.cfg_file);
    DataFile data = parse_data_file(read_text(data_path), to_text(data_path), of_files);
    const Model model = parse_model(read_text(cfg), to_text(cfg), of_files);
    if (!of_files.has_errors()) check_training_settings(model, of_files);
    Topics told = source.warned_of;
    told.merge(of_files.report_news(told));
    // The project is used from its own folder, which need not be the working directory yet.
    for (DataPath* path :
         {&data.train, &data.valid, &data.names, data.difficult ? &*data.difficult : nullptr}) {
        if (path != nullptr) path->found = {folder / to_path(path->written)};
    }

    const int classes = model.classes;
    const Dataset train = Dataset::load(data, data.train, {.classes = classes, .for_training = true}, found);
    const Dataset valid =
        data.has_valid ? Dataset::load(data, data.valid, {.classes = classes}, found) : Dataset();
    compare(train, split.training, &LabelledImage::truths);
    compare(valid, split.validation, &LabelledImage::truths);
    if (data.difficult) {
        compare(Dataset::load(data, *data.difficult, {.classes = classes, .labels_only = true}, found),
                split.measured(), &LabelledImage::difficult);
    }
    if (read_class_names(data, classes, found) != source.class_names)
        fail("{}: the names do not read back as they were written. Give others with -names.",
             data.names.written);

    check_training({.data = data, .model = model, .train = train, .valid = &valid}, found);
    // Most was said of the source already, where it can be mended.
    told.merge(found.report_news(told));
    return told;
}

}  // namespace stoker
