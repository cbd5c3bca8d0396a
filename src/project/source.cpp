#include "project/source.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/check/check.h"
#include "stoker/check/score.h"
#include "stoker/config/set_files.h"

namespace stoker {
namespace {

/// A count this far above the classes in use is a slip.
constexpr int kMostNewClasses = 100;

bool fits_in_a_list(std::string_view path) {
    return std::ranges::none_of(path, [](unsigned char letter) { return letter < ' '; }) &&
           trim(path) == path && to_valid_utf8(path) == path;
}

/// Darknet's rules look at the names of all folders on the way, and a full path has more of them.
bool keeps_its_labels(const Path& image, const Path& listed) {
    return image == listed || same_file(label_path_for(image), label_path_for(listed));
}

bool can_list(const Dataset& set) {
    if (!set.has_plain_labels()) return false;
    std::set<Path> folders;
    for (size_t i = 0; i < set.size(); ++i) {
        const Path image = set.image_path(i), listed = whole_path(image);
        if (!fits_in_a_list(to_text(listed))) return false;
        if (set.is_labelled(i) && folders.insert(image.parent_path()).second &&
            !keeps_its_labels(image, listed))
            return false;
    }
    return true;
}

/// A file for the whole set, such as CVAT's, says that an image is a background by listing it without a box.
std::vector<LabelledImage> images_to_copy(const Dataset& set) {
    std::vector<LabelledImage> images = images_of(set);
    if (set.faults().count(Fault::missing_labels) > 0) return images;
    for (LabelledImage& image : images) image.is_labelled = true;
    return images;
}

/// A names file has one name on each line, and no blank line.
std::string on_one_line(std::string name, size_t class_id) {
    std::ranges::replace_if(
        name, [](unsigned char letter) { return letter < ' ' && letter != '\t'; }, ' ');
    return trim(name).empty() ? fmt::format("class_{}", class_id) : std::string(trim(name));
}

}  // namespace

Source::Source(const ProjectOptions& options) {
    Diagnostics diagnostics;
    data_ = read_data_file(options.source, diagnostics);
    report(diagnostics);
    data_.skip_unlabelled = options.skip_unlabelled;
    if (!options.names.empty()) {
        data_.listed_names.clear();
        data_.names = {"names", to_text(options.names), Location{}, {options.names}};
    }
    const bool has_valid = !validates_on_train(data_);
    if (data_.has_valid && !has_valid)
        print_warning("train and valid are the same set, so it is split anew.");

    train_ = load(data_.train, {.for_training = true});
    // Training refuses some boxes that validation takes, and a new split may move any image there.
    if (has_valid) {
        valid_ = load(data_.valid,
                      {.for_training = options.valid_share.has_value(), .class_names = train_.class_names()});
    }
    settle_names();
    training = images_to_copy(train_);
    validation = images_to_copy(valid_);
    if (data_.difficult)
        add_difficult(*data_.difficult, has_valid ? valid_ : train_, has_valid ? validation : training);
}

/// A doubt about the classes would be written into the project's names and cfg, so it stops `init`.
Dataset Source::load(const DataPath& set, const DatasetOptions& options) {
    Diagnostics found, diagnostics;
    Dataset dataset = Dataset::load(data_, set, options, found);
    const bool is_validation = !train_.empty();
    if (is_validation && options.for_training && dataset.empty())  // It may hold backgrounds only.
        return load(set, {.class_names = options.class_names});
    // A validation set is small and has gaps by nature: its classes are held against those of training.
    const bool may_have_gaps =
        is_validation && dataset.class_count() <= train_.class_count() + kMostNewClasses;
    for (Finding finding : found.findings()) {
        const std::string_view kind = finding.kind;
        if (kind == "stray_class" && may_have_gaps) continue;
        finding.is_error |= kind == "counted_from_1" || kind == "stray_class";
        diagnostics.add(std::move(finding));
    }
    if (!diagnostics.has_errors()) check_image_files(dataset, diagnostics);
    report(diagnostics);
    return dataset;
}

void Source::settle_names() {
    class_names = train_.class_names().empty() ? valid_.class_names() : train_.class_names();
    int classes = std::max(train_.class_count(), valid_.class_count());
    const int stated = data_.classes.value_or(classes);
    if (class_names.empty() && stated <= classes + kMostNewClasses) classes = std::max(classes, stated);
    if (stated != classes) {
        print_warning("{}: {} classes are given here, but the {} have {}, and so has the project.",
                      data_.classes_where.text(), stated, class_names.empty() ? "labels" : "names", classes);
    }
    if (Diagnostics missing;
        data_.names.given() && data_.listed_names.empty() && data_.names.find(missing).empty())
        print_warning("{}", missing.findings().front().text());

    for (size_t id = 0; id < class_names.size(); ++id) {
        std::string name = on_one_line(to_valid_utf8(class_names[id]), id);
        if (name != trim(class_names[id])) {
            print_warning("class {} is called `{}`, as its name must be one line of UTF-8.", id, name);
            has_renamed_ = true;
        }
        class_names[id] = std::move(name);
    }
    if (std::ssize(class_names) < classes) {
        print_warning(
            "no names were found for the classes from {0} on, so they are called class_{0} and so on. Edit "
            "the "
            "project's .names file, or run `init` again with -names FILE and another -name.",
            class_names.size());
    }
    while (std::ssize(class_names) < classes)
        class_names.push_back(fmt::format("class_{}", class_names.size()));
}

/// The .data file's `difficult` list runs parallel to the list that is measured.
void Source::add_difficult(const DataPath& list, const Dataset& measured,
                           std::vector<LabelledImage>& images) {
    Diagnostics diagnostics;
    const Dataset difficult = Dataset::load(
        data_, list, {.classes = static_cast<int>(class_names.size()), .labels_only = true}, diagnostics);
    report(diagnostics);
    std::unordered_map<size_t, std::span<const Truth>> by_position;
    for (size_t i = 0; i < difficult.size(); ++i)
        by_position[difficult.list_position(i)] = difficult.truths(i);
    for (size_t i = 0; i < measured.size(); ++i) {
        const std::span<const Truth> listed = by_position[measured.list_position(i)];
        images[i].difficult.insert(images[i].difficult.end(), listed.begin(), listed.end());
    }
}

void Source::report(Diagnostics& diagnostics) {
    warned_of.merge(diagnostics.report_news({}));  // each set gets its own warnings
}

bool Source::can_be_listed() const {
    // A list of names that lies by the labels would contradict the project's.
    return !has_renamed_ && can_list(train_) && can_list(valid_);
}

bool Source::has_crowds() const {
    const auto has_some = [](const Dataset& set, const std::vector<LabelledImage>& images) {
        return set.layout() == Layout::coco && std::ranges::any_of(images, [](const LabelledImage& image) {
                   return !image.difficult.empty();
               });
    };
    return has_some(train_, training) || has_some(valid_, validation);
}

}  // namespace stoker
