#include <algorithm>

#include "data/image_folder.h"
#include "data/labels.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kNowhere = std::string::npos;

std::string with_slashes(std::string_view path) {
    std::string text(path);
    std::ranges::replace(text, '\\', '/');
    return text;
}

std::string_view without_extension(std::string_view image) {
    const size_t mark = image.find_last_of("./\\");
    return mark != kNowhere && image[mark] == '.' ? image.substr(0, mark) : image;
}

std::string with_darknets_folders(std::string path) {
    for (const std::string_view folders : {"/JPEGImages/", "/images/train2014/", "/images/val2014/",
                                           "/images/train2017/", "/images/val2017/"}) {
        const size_t at = with_slashes(path).find(folders);
        if (at != kNowhere) path.replace(at + 1, folders.find('/', 1) - 1, "labels");
    }
    return path;
}

std::string upper_case(std::string_view text) {
    std::string upper(text);
    for (char& letter : upper) {
        if (letter >= 'a' && letter <= 'z') letter -= 'a' - 'A';
    }
    return upper;
}

}  // namespace

std::string darknet_label_path(std::string_view image) {
    return with_darknets_folders(std::string(without_extension(trim(image))) + ".txt");
}

std::vector<LabelFinder::Place> LabelFinder::places_for(const std::string& folder) {
    std::vector<Place> places;
    const auto add = [&](const std::string& place) {
        const bool is_new = std::ranges::find(places, place, &Place::folder) == places.end();
        if (!is_new || !is_folder(to_path(place))) return false;
        places.push_back({place, {}});
        return true;
    };
    add(with_darknets_folders(folder));
    add(folder);

    // a/images/b/c.jpg has a/labels/b/c.txt.
    const Path full = normal_path(absolute_path(to_path(folder)) / "");
    const std::string text = to_text(full), lower = lower_case(with_slashes(text));
    for (const std::string_view images : {"/images/", "/jpegimages/"}) {
        const size_t at = lower.rfind(images);
        if (at == kNowhere) continue;
        for (const char* labels : kLabelFolders)
            add(text.substr(0, at + 1) + labels + text.substr(at + images.size() - 1));
    }

    // A folder of any other name shares its sibling `labels` with its other siblings.
    const Path self = full.parent_path(), parent = self.parent_path();
    for (const char* labels : kLabelFolders) {
        if (!add(to_text(parent / labels / ""))) continue;
        for (const Path& sibling : list_folder(parent)) {
            if (comparable_name(sibling) != comparable_name(self) && is_folder(sibling))
                places.back().rivals.push_back(sibling);
        }
    }
    return places;
}

std::optional<Path> LabelFinder::find(std::string_view image, std::string_view extension) const {
    const size_t name_start = image.find_last_of(Path::preferred_separator == '/' ? "/" : "/\\") + 1;
    const std::string_view name = image.substr(name_start);
    const std::vector<Place>& places = [&]() -> const std::vector<Place>& {
        const std::lock_guard lock(mutex_);
        const auto [entry, is_new] = places_.try_emplace(std::string(image.substr(0, name_start)));
        if (is_new) entry->second = places_for(entry->first);
        return entry->second;
    }();
    const std::string upper = upper_case(extension);
    for (const std::string& ending :
         {std::string(extension), upper, upper.substr(0, 2).append(extension.substr(2))}) {
        for (const Place& place : places) {
            Path path = to_path(std::string(place.folder).append(without_extension(name)).append(ending));
            const auto has_namesake = [&](const Path& rival) { return path_exists(rival / to_path(name)); };
            if (path_exists(path) && std::ranges::none_of(place.rivals, has_namesake)) return path;
        }
    }
    return std::nullopt;
}

Path label_path_for(const Path& image) {
    const std::string text = to_text(image);
    return LabelFinder().find(text, ".txt").value_or(to_path(darknet_label_path(text)));
}

}  // namespace stoker
