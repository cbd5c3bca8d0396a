#include <algorithm>
#include <array>

#include "data/dataset_builder.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

std::vector<std::string> names_held_by(const DataFile& data, const DataPath& set, int classes) {
    Diagnostics ignored;
    return Dataset::load(data, set, {.classes = classes, .labels_only = true}, ignored).class_names();
}

/// A name that says what a folder is to its set, and not which set it is.
bool is_generic(std::string_view name) {
    constexpr std::array<std::string_view, 23> kNames{
        "images",         "image",         "img",         "imgs",       "jpegimages", "photos",
        "pictures",       "frames",        "annotations", "labels",     "obj",        "obj_train_data",
        "obj_valid_data", "obj_test_data", "data",        "dataset",    "voc",        "train",
        "training",       "val",           "valid",       "validation", "test"};
    const std::string_view year = name.substr(name.find_last_not_of("0123456789") + 1);
    if (year.size() == 4) name.remove_suffix(year.size());
    return std::ranges::find(kNames, name) != kNames.end();
}

std::vector<Path> names_files_in(const Path& folder) {
    std::vector<Path> files = list_folder(folder);
    std::erase_if(files, [](const Path& file) { return extension_of(file) != ".names"; });
    return files;
}

std::optional<Path> find_names_file(const Path& source) {
    const bool whole_folder = is_folder(source);
    const Path folder = whole_folder ? source : source.parent_path();
    const std::string own_name =
        lower_case(to_text(normal_path(absolute_path(source) / "").parent_path().filename()));
    const bool generic = is_generic(own_name);

    const PathFinder inside(whole_folder ? std::vector{folder, folder / "labels", folder / "../labels"}
                                         : std::vector{folder}),
        above({folder / ".."});
    for (const std::string_view name : {"_darknet.labels", "classes.txt", "obj.names", "classes.names"}) {
        if (auto file = inside.find(name)) return file;
        if (!whole_folder || (name == "obj.names" && !generic)) continue;
        if (auto file = above.find(name)) return file;
    }
    if (!whole_folder) return std::nullopt;
    if (const std::vector<Path> own = names_files_in(folder); own.size() == 1) return own[0];
    // The folder above may hold several sets, and the names of another.
    const std::vector<Path> files = names_files_in(folder / "..");
    for (const Path& file : files) {
        if (lower_case(to_text(file.stem())) == own_name) return file;
    }
    return generic && files.size() == 1 ? std::optional(files[0]) : std::nullopt;
}

}  // namespace

std::vector<std::string> given_class_names(const DataFile& data, int classes) {
    if (!data.listed_names.empty()) return data.listed_names;
    Diagnostics ignored;
    const Path file = data.names.find(ignored);
    return file.empty() ? std::vector<std::string>() : parse_class_names(read_text(file), classes);
}

std::vector<std::string> class_names_near(const Path& source, int classes) {
    const std::optional<Path> file = find_names_file(source);
    return file ? parse_class_names(read_text(*file), classes) : std::vector<std::string>();
}

const std::vector<std::string>& training_class_names(const DataFile& data, int classes) {
    if (!data.training_names) data.training_names = names_held_by(data, data.train, classes);
    return *data.training_names;
}

std::optional<size_t> find_class(std::span<const std::string> names, std::string_view name) {
    if (const auto exact = std::ranges::find(names, name); exact != names.end()) return exact - names.begin();
    const std::string lower = lower_case(name);
    const auto is_like = [&](const std::string& other) {
        return other.size() == lower.size() && lower_case(other) == lower;
    };
    if (std::ranges::count_if(names, is_like) != 1) return std::nullopt;
    return std::ranges::find_if(names, is_like) - names.begin();
}

std::vector<std::string> read_class_names(const DataFile& data, int classes, Diagnostics& diagnostics) {
    std::vector<std::string> names = data.listed_names;
    Location where = data.names.where;
    Diagnostics not_found;
    if (const Path file = names.empty() ? data.names.find(not_found) : Path(); !file.empty()) {
        names = parse_class_names(read_text(file), classes);
        where = {to_text(file)};
    } else if (names.empty()) {
        if (!data.names.given()) names = training_class_names(data, classes);
        if (!data.names.given() && names.empty() && data.has_valid)
            names = names_held_by(data, data.valid, classes);
        if (names.empty() && (data.is_darknet || data.names.given())) {
            diagnostics.add(not_found.findings().front());
            return {};
        }
        if (names.empty()) {
            for (int number = 0; number < classes; ++number) names.push_back(std::to_string(number));
        }
    }
    if (static_cast<int>(names.size()) != classes) {
        diagnostics.error(where,
                          "{} names, but the cfg has classes={}. Give one name for each class, or "
                          "correct classes= in every head of the cfg.",
                          names.size(), classes);
    }
    return names;
}

}  // namespace stoker
