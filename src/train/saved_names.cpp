#include "stoker/train/saved_names.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/config/data_file.h"
#include "stoker/config/set_files.h"
#include "stoker/config/shipped.h"

namespace stoker {
namespace {

std::vector<std::string> read_names(const Path& file, int classes) {
    if (extension_of(file) != ".data" && !is_yaml_name(file))
        return parse_class_names(read_text(file), classes);
    Diagnostics ignored;
    const DataFile data = read_data_file(file, ignored);
    if (!data.listed_names.empty() || !data.names.given()) return data.listed_names;
    // The working directory, which comes first for training, may have the new project's file of that name.
    std::optional<Path> names = PathFinder({file.parent_path()}).find(data.names.written);
    if (!names) names = data.names.find(ignored);
    return names->empty() ? std::vector<std::string>() : parse_class_names(read_text(*names), classes);
}

/// How well a file's name goes with the weights': `pets.names` with `pets-nano_best.weights`. 0 if not at
/// all.
size_t kinship(const Path& file, const Path& weights) {
    const std::string stem = to_text(file.stem()), name = to_text(weights.filename());
    const bool starts_it = name.size() > stem.size() && name.starts_with(stem) &&
                           std::string_view("-_.").find(name[stem.size()]) != std::string_view::npos;
    return starts_it ? stem.size() : 0;
}

SavedNames look_beside(const Path& weights, int classes) {
    const Path folder = weights.parent_path();
    std::vector<Path> files = list_folder(folder);
    const size_t in_own_folder = files.size();
    // Checkpoints lie in a folder of the project.
    const bool is_backup = whole_folder(absolute_path(folder)).filename() == "backup";
    for (const Path& file : list_folder(normal_path(folder / ".."))) files.push_back(normal_path(file));

    std::multimap<size_t, SavedNames, std::greater<>> found;
    for (size_t i = 0; i < files.size(); ++i) {
        const Path& file = files[i];
        const size_t kin = kinship(file, weights);
        if (extension_of(file) != ".names" && extension_of(file) != ".data") continue;
        if (kin == 0 && i >= in_own_folder && !is_backup) continue;
        try {
            std::vector<std::string> names = read_names(file, classes);
            if (std::ssize(names) == classes)
                found.emplace(kin, SavedNames{std::move(names), to_text(file), kin == 0});
        } catch (const Error&) {
            continue;  // nobody has asked for this file
        }
    }
    if (found.empty()) return {};
    const auto& [best_kin, best] = *found.begin();
    const auto [first, last] = found.equal_range(best_kin);
    for (auto other = first; other != last; ++other) {
        if (other->second.names != best.names) return {};
    }
    return best;
}

/// Empty for class_7 and the like, which `init` calls a class without a name.
std::string key_of(std::string_view name) {
    // Darknet's lists, which follow VOC, and COCO's own.
    constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
        {"aeroplane", "airplane"}, {"motorbike", "motorcycle"}, {"sofa", "couch"}, {"tvmonitor", "tv"}};
    std::string key = lower_case(fold_name(name));  // Windows folds to capitals
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    const std::string word = key.substr(0, key.find_last_not_of("0123456789") + 1);
    if (word == "class" && word != key) return "";
    for (const auto& [older, newer] : kSynonyms) {
        if (key == older) return std::string(newer);
    }
    return key;
}

}  // namespace

SavedNames find_saved_names(const Path& weights, int classes, const Path& given) {
    if (!given.empty()) {
        SavedNames saved{read_names(given, classes), to_text(given)};
        if (std::ssize(saved.names) == classes) return saved;
        fail(
            "{}: the number of its names is {}, but {} has {} classes. Give the names that those weights "
            "were trained with.",
            saved.source, saved.names.size(), to_text(weights), classes);
    }
    if (SavedNames saved = look_beside(weights, classes); !saved.names.empty()) return saved;
    for (const auto& [file, source] :
         {std::pair("data/coco.names", "COCO"), std::pair("data/voc.names", "Pascal VOC")}) {
        std::vector<std::string> names = parse_class_names(shipped_file(file).value_or(""), 0);
        if (std::ssize(names) == classes) return {std::move(names), source, true};
    }
    return {};
}

std::vector<int> match_classes(std::span<const std::string> names, std::span<const std::string> saved) {
    std::map<std::string, int> by_name, by_key;
    for (int id = 0; id < std::ssize(saved); ++id) {
        by_name.emplace(saved[id], id);
        by_key.emplace(key_of(saved[id]), id);
    }
    std::vector<int> places;
    places.reserve(names.size());
    for (const std::string& name : names) {
        const std::string key = key_of(name);
        // A set may tell `a` from `A`.
        places.push_back(key.empty() || !by_key.contains(key) ? -1
                         : by_name.contains(name)             ? by_name[name]
                                                              : by_key[key]);
    }
    return places;
}

}  // namespace stoker
