#include "data/sets/label_path.h"

#include <algorithm>
#include <unordered_set>

#include "data/sets/image_folder.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/config/set_files.h"
#include "stoker/data/dataset.h"

namespace stoker {
namespace {

constexpr size_t kNowhere = std::string::npos;
constexpr std::array<std::string_view, 3> kLabelExtensions{".txt", ".xml", ".json"};

std::string with_slashes(std::string_view path) {
    std::string text(path);
    std::ranges::replace(text, '\\', '/');
    return text;
}

std::string_view without_extension(std::string_view image) {
    const size_t mark = image.find_last_of("./\\");
    return mark != kNowhere && image[mark] == '.' ? image.substr(0, mark) : image;
}

size_t name_start(std::string_view path) {
    return path.find_last_of(Path::preferred_separator == '/' ? "/" : "/\\") + 1;
}

bool share_a_name(const Path& labels, const Path& images) {
    std::unordered_set<std::string> stems;
    for (const Path& file : list_folder(labels)) {
        if (extension_of(file) == ".txt") stems.insert(to_text(file.stem()));
    }
    return !stems.empty() && std::ranges::any_of(list_folder(images), [&](const Path& file) {
        return is_image_name(file) && stems.contains(to_text(file.stem()));
    });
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

/// `train_xml` has nothing to do with `val_images`.
bool are_of_one_split(const Path& one, const Path& other) {
    const auto split_of = [](const Path& folder) -> std::string_view {
        const std::string name = lower_case(to_text(folder.filename()));
        for (const std::string_view word : {"train", "val", "test"}) {
            if (name.find(word) != kNowhere) return word;
        }
        return "";
    };
    return split_of(one).empty() || split_of(other).empty() || split_of(one) == split_of(other);
}

/// The folders in it belong to unrelated programs.
bool is_temp_folder(const Path& folder) {
    std::error_code error;
    return same_file(folder, std::filesystem::temp_directory_path(error));
}

/// What `detector test -out` writes.
bool holds_detections(const Path& file) {
    if (extension_of(file) != ".json") return false;
    const std::string head = head_of(file);
    return head.starts_with('[') && head.find("\"frame_id\"") != kNowhere;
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
    const Path self = whole_folder(to_path(folder)), parent = self.parent_path();
    const std::string text = to_text(self / ""), lower = lower_case(with_slashes(text));
    for (const std::string_view images : {"/images/", "/jpegimages/"}) {
        const size_t at = lower.rfind(images);
        if (at == kNowhere) continue;
        for (const char* labels : kLabelFolders)
            add(text.substr(0, at + 1) + labels + text.substr(at + images.size() - 1));
    }

    // A folder of any other name shares its sibling `labels` with its other siblings.
    for (const char* labels : kLabelFolders) {
        if (!add(to_text(parent / labels / ""))) continue;
        for (const Path& sibling : list_folder(parent)) {
            if (comparable_name(sibling) != comparable_name(self) && is_folder(sibling))
                places.back().rivals.push_back(sibling);
        }
    }
    return places;
}

const std::vector<LabelFinder::Place>& LabelFinder::places_of(std::string_view folder) const {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = places_.try_emplace(std::string(folder));
    if (is_new) entry->second = places_for(entry->first);
    return entry->second;
}

std::optional<Path> LabelFinder::find(std::string_view image, std::string_view extension) const {
    const std::string_view name = image.substr(name_start(image));
    const std::vector<Place>& places = places_of(image.substr(0, name_start(image)));
    const std::string upper = upper_case(extension);
    for (const std::string& ending :
         {std::string(extension), upper, upper.substr(0, 2).append(extension.substr(2))}) {
        for (const Place& place : places) {
            Path path = to_path(std::string(place.folder).append(without_extension(name)).append(ending));
            const auto has_namesake = [&](const Path& rival) { return path_exists(rival / to_path(name)); };
            if (path_exists(path) && std::ranges::none_of(place.rivals, has_namesake) &&
                !holds_detections(path))
                return path;
        }
    }
    bool is_contested = false;
    const std::vector<Path> files = find_further(image, extension, is_contested);
    return files.size() == 1 && !is_contested ? std::optional(files[0]) : std::nullopt;
}

std::optional<Path> LabelFinder::find(std::string_view image) const {
    for (const std::string_view extension : kLabelExtensions) {
        if (auto file = find(image, extension)) return file;
    }
    return std::nullopt;
}

/// For a/b/c: the folders in it, those beside it, and each a/*/c.
const std::vector<const LabelFinder::Siblings*>& LabelFinder::siblings_around(std::string_view folder) const {
    const std::lock_guard lock(mutex_);
    const auto [around, is_new] = surroundings_.try_emplace(std::string(folder));
    if (!is_new) return around->second;
    const Path self = whole_folder(to_path(folder));
    for (const auto& [base, below] : {std::pair{self, Path()},
                                      {self.parent_path(), Path()},
                                      {self.parent_path().parent_path(), self.filename()}}) {
        const auto [known, is_first] = siblings_.try_emplace(to_text(base / "*" / below));
        around->second.push_back(&known->second);
        std::vector<FolderEntry> children;
        if (!is_first || is_temp_folder(base) || scan_folder(base, children)) continue;
        std::ranges::sort(children, {}, &FolderEntry::name);
        for (const FolderEntry& child : children) {
            if (!child.is_folder || to_text(child.name).starts_with('.')) continue;
            const Path sibling = below.empty() ? base / child.name : base / child.name / below;
            std::vector<FolderEntry> files;
            if (scan_folder(sibling, files)) continue;
            const auto is_label = [](const Path& name) {
                return extension_of(name) == ".xml" || extension_of(name) == ".json";
            };
            if (std::ranges::any_of(files, is_image_name, &FolderEntry::name)) {
                known->second.with_images.push_back(sibling);
            } else if (std::ranges::any_of(files, is_label, &FolderEntry::name)) {
                known->second.with_only_labels.push_back(sibling);
            }
        }
    }
    return around->second;
}

std::vector<Path> LabelFinder::find_further(std::string_view image, std::string_view extension,
                                            bool& is_contested) const {
    // A .txt file in a folder of any name may be a detector's output.
    if (extension == ".txt") return {};
    const std::string_view folder = image.substr(0, name_start(image)), name = image.substr(folder.size());
    const std::vector<const Siblings*>& around = siblings_around(folder);
    for (const Siblings* siblings : around) {
        if (siblings->with_only_labels.empty()) continue;
        const Path self = whole_folder(to_path(folder));
        std::vector<Path> files;
        for (const Path& place : siblings->with_only_labels) {
            const Path file = place / to_path(std::string(without_extension(name)).append(extension));
            // VOC's folder is there for nothing else, even if a file in it is damaged.
            if (are_of_one_split(self, place) && path_exists(file) &&
                (extension == ".xml" || holds_labels(file)))
                files.push_back(file);
        }
        if (files.empty()) continue;
        is_contested =
            siblings != around.front() && std::ranges::any_of(siblings->with_images, [&](const Path& rival) {
                return are_of_one_split(rival, files[0].parent_path()) &&
                       path_exists(rival / to_path(name)) && !same_file(rival, self);
            });
        return files;
    }
    return {};
}

std::vector<Path> LabelFinder::images_around(const Path& label_folder, const Path& name) const {
    std::vector<Path> images;
    for (const Siblings* siblings : siblings_around(to_text(label_folder / ""))) {
        for (const Path& place : siblings->with_images) {
            if (are_of_one_split(label_folder, place) && path_exists(place / name))
                images.push_back(place / name);
        }
        if (!images.empty()) break;
    }
    return images;
}

/// By their folded stems. That of a.jpg.txt and of a.txt.txt is `a`.
const LabelFinder::FilesByStem& LabelFinder::label_files_in(const std::string& folder) const {
    const std::lock_guard lock(mutex_);
    const auto [listing, is_new] = listings_.try_emplace(folder);
    if (!is_new) return listing->second;
    for (const Path& file : list_folder(to_path(folder))) {
        if (std::ranges::count(kLabelExtensions, extension_of(file)) == 0) continue;
        Path stem = file.stem();
        if (is_image_name(stem) || extension_of(stem) == extension_of(file)) stem = stem.stem();
        listing->second.try_emplace(fold_name(trim(to_text(stem))), file);
    }
    return listing->second;
}

std::optional<Path> LabelFinder::find_doubtful(std::string_view image) const {
    const std::string stem = fold_name(trim(without_extension(image.substr(name_start(image)))));
    for (const Place& place : places_of(image.substr(0, name_start(image)))) {
        const FilesByStem& files = label_files_in(place.folder);
        const auto file = files.find(stem);
        if (file == files.end()) continue;
        // A photo may have a JSON of metadata beside it.
        const Path& path = file->second;
        if (extension_of(path) != ".json" || !path_exists(path) || holds_labels(path)) return path;
    }
    for (const std::string_view extension : kLabelExtensions) {
        bool is_contested = false;
        if (const auto files = find_further(image, extension, is_contested); !files.empty()) return files[0];
    }
    return std::nullopt;
}

std::vector<std::string> LabelFinder::places_tried(std::string_view image) const {
    std::vector<std::string> folders;
    for (const Place& place : places_of(image.substr(0, name_start(image)))) folders.push_back(place.folder);
    return folders;
}

bool LabelFinder::holds_labels_of(const std::string& labels, const std::string& images) const {
    const std::lock_guard lock(mutex_);
    const auto [known, is_new] = labelled_folders_.try_emplace({labels, images});
    if (is_new) known->second = share_a_name(to_path(labels), to_path(images));
    return known->second;
}

Path LabelFinder::expected_path(std::string_view image) const {
    const std::string folder(image.substr(0, name_start(image)));
    const std::string_view name = image.substr(folder.size());
    const Path file = to_path(std::string(without_extension(name)) + ".txt");
    // A folder of labels comes first, as a stray file beside an image says little.
    for (const Place& place : places_of(folder)) {
        const auto has_namesake = [&](const Path& rival) { return path_exists(rival / to_path(name)); };
        if (place.folder != folder && std::ranges::none_of(place.rivals, has_namesake) &&
            holds_labels_of(place.folder, folder))
            return to_path(place.folder) / file;
    }
    if (holds_labels_of(folder, folder)) return to_path(folder) / file;

    // A new folder of images, in a set that has `images` and `labels`.
    const std::string text = to_text(whole_path(to_path(folder)) / "");
    constexpr std::string_view kImages = "/images/";
    if (const size_t at = lower_case(with_slashes(text)).rfind(kImages); at != kNowhere) {
        const Path labels = to_path(text.substr(0, at + 1)) / "labels";
        if (is_folder(labels)) return labels / to_path(text.substr(at + kImages.size())) / file;
    }
    return to_path(darknet_label_path(image));
}

Path label_path_for(const Path& image) {
    const std::string text = to_text(image);
    const LabelFinder finder;
    const std::optional<Path> file = finder.find(text, ".txt");
    return file ? *file : finder.expected_path(text);
}

std::optional<Path> find_label_file(const Path& image) {
    return LabelFinder().find(to_text(image));
}

}  // namespace stoker
