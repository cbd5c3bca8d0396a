#include "stoker/data/label_writer.h"

#include <algorithm>
#include <array>

#include "data/sets/image_folder.h"
#include "data/sets/label_path.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/outputs.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"
#include "stoker/config/set_files.h"

namespace stoker {
namespace {

/// The name that labelling tools look for.
constexpr std::string_view kClassList = "classes";

void make_folder_for(const Path& file) {
    if (file.has_parent_path() && !is_folder(file.parent_path())) prepare_folder(file.parent_path());
}

bool has_label_file(const std::string& stem) {
    return std::ranges::any_of(std::array{".txt", ".xml", ".json"},
                               [&](const char* extension) { return path_exists(to_path(stem + extension)); });
}

bool have_same_content(const Path& a, const Path& b) {
    return same_file(a, b) || (file_info(a).bytes == file_info(b).bytes && read_file(a) == read_file(b));
}

}  // namespace

LabelWriter::LabelWriter() : finder_(std::make_unique<LabelFinder>()) {}

LabelWriter::~LabelWriter() = default;

bool LabelWriter::add(const Path& picture, std::string_view labels) {
    const std::string name = to_text(picture);
    // A photo may have a JSON of metadata beside it.
    if (const std::optional<Path> present = finder_->find(name);
        present && (extension_of(*present) != ".json" || holds_labels(*present)))
        return false;
    const Path file = finder_->expected_path(name);
    if (path_exists(file)) return false;
    make_folder_for(file);
    OutputRecord(".").write(file, labels);
    return true;
}

LabelledSet::LabelledSet(const Path& folder, std::span<const std::string> names)
    : folder_(folder / kSubfolder), finder_(std::make_unique<LabelFinder>()) {
    const Path description = folder / "labels.data",
               classes = folder_ / to_path(fmt::format("{}.txt", kClassList));
    const bool is_begun = path_exists(description);
    if (!is_begun && !list_folder(folder_).empty())
        fail("{} holds other files, which new labels would be mixed with. Choose another folder.",
             to_text(folder_));
    prepare_folder(folder_);
    if (!is_begun) {
        write_file(description, fmt::format("classes = {0}\ntrain = {1}\nnames = {1}/{2}.txt\n", names.size(),
                                            kSubfolder, kClassList));
    }
    std::string lines;
    for (const std::string& name : names) lines += name + '\n';
    if (!path_exists(classes)) write_file(classes, lines);
    // The user may have added classes at the end.
    const auto count = static_cast<int>(names.size());
    const std::vector<std::string> listed = parse_class_names(read_text(classes), count);
    const std::vector<std::string> wanted = parse_class_names(lines, count);
    if (std::ranges::mismatch(wanted, listed).in1 != wanted.end()) {
        fail("{}: the labels there are of other classes than this network's. Choose another folder.",
             to_text(classes));
    }
}

LabelledSet::~LabelledSet() = default;

// An earlier run may have given the name to another picture, whose labels this one must not inherit.
std::string LabelledSet::bring_in(const Path& picture, const std::string& name) const {
    const std::string extension = is_image_name(picture) ? to_text(picture.extension()) : ".jpg";
    for (int serial = lower_case(name) == kClassList ? 2 : 1;; ++serial) {
        std::string stem =
            to_text(folder_ / to_path(serial == 1 ? name : fmt::format("{}-{}", name, serial)));
        const Path target = to_path(stem + extension);
        if (path_exists(target)) {
            if (have_same_content(target, picture)) return stem;
        } else if (!has_label_file(stem)) {
            make_folder_for(target);
            if (const std::error_code error = duplicate_file(real_path(picture), target))
                fail("{}: cannot be written: {}", to_text(target), error.message());
            return stem;
        }
    }
}

std::optional<Path> LabelledSet::own_labels(const Path& picture) const {
    std::optional<Path> file = finder_->find(to_text(picture));
    const bool is_background = file && extension_of(*file) == ".txt" && trim(head_of(*file)).empty();
    return file && (is_background || holds_labels(*file)) ? file : std::nullopt;
}

bool LabelledSet::add(const Path& picture, const std::string& name, std::string_view labels) {
    const std::optional<Path> own = own_labels(picture);
    const std::string stem = bring_in(picture, name);
    if (has_label_file(stem)) return false;
    if (own) {
        write_file(to_path(stem + extension_of(*own)), read_file(*own));
    } else {
        write_file(to_path(stem + ".txt"), labels);
    }
    return !own;
}

}  // namespace stoker
