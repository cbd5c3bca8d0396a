#include "data/sets/image_folder.h"

#include <algorithm>
#include <set>

#include "stoker/base/error.h"
#include "stoker/base/fields.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"
#include "stoker/config/set_files.h"
#include "stoker/data/picture_list.h"

namespace stoker {
namespace {

/// NAME_train and the like, into which `init` links the images of a set, beside the rest of its project.
bool is_our_folder(const Path& folder, const std::string& name) {
    if (!name.ends_with("_train") && !name.ends_with("_valid") && !name.ends_with("_difficult")) return false;
    const std::string project = name.substr(0, name.rfind('_'));
    const auto has = [&](const std::string& file) { return path_exists(folder / to_path(file)); };
    return has(name + ".txt") && has(project + ".data") && has(project + ".names") &&
           std::ranges::any_of(list_folder(folder), [&](const Path& file) {
               return extension_of(file) == ".cfg" && to_text(file.filename()).starts_with(project + '-');
           });
}

struct Scan : FolderFiles {
    std::set<std::string> visited;               ///< Links may lead in circles.
    std::vector<std::string>* faults = nullptr;  ///< Without it, a folder that cannot be read throws.

    FolderFiles& scan(const Path& folder) {
        if (!visited.insert(comparable_name(real_path(folder))).second) return *this;
        std::vector<FolderEntry> entries;
        if (const std::error_code error = scan_folder(folder, entries)) {
            const std::string fault =
                fmt::format("{}: the folder cannot be read: {}", to_text(folder), error.message());
            if (faults == nullptr) throw Error(fault);
            faults->push_back(fault);
        }
        std::vector<std::string> folders;
        for (const FolderEntry& entry : entries) {
            const std::string name = to_text(entry.name);
            if (name.starts_with('.') || name == "__MACOSX" || name == "SegmentationClass" ||
                name == "SegmentationObject")
                continue;
            if (entry.is_folder) {
                if (!is_our_folder(folder, name) && !path_exists(folder / entry.name / kResultsMarker))
                    folders.push_back(name);
            } else if (is_image_name(entry.name)) {
                images.push_back(to_text(folder / entry.name));
            } else if (const std::string extension = extension_of(entry.name); extension == ".xml") {
                xml_files.push_back(to_text(folder / entry.name));
            } else if (extension == ".txt" && name != "anchors.txt") {
                text_files.push_back(to_text(folder / entry.name));
            } else if (extension == ".json" || extension == ".csv") {
                (extension == ".json" ? json_files : csv_files).push_back(to_text(folder / entry.name));
            }
        }
        std::ranges::sort(folders);
        for (const std::string& inner : folders) scan(folder / to_path(inner));
        return *this;
    }
};

}  // namespace

bool holds_labels(const Path& file) {
    const std::string head = head_of(file), extension = extension_of(file);
    const auto has = [&](std::string_view text) { return head.find(text) != std::string::npos; };
    // One that cannot be decoded is not passed over in silence.
    if (extension == ".xml")
        return has("<annotation>") || has("<annotation ") || (head.empty() && file_info(file).bytes > 0);
    if (extension == ".json") return has("\"shapes\"") || has("\"imagePath\"") || has("\"imageData\"");
    bool found = false;
    std::vector<double> numbers;
    for_each_line(trim(head), [&](std::string_view line, int number) {
        // The first may be a heading.
        if (number > 2 || !parse_numbers(line.substr(0, line.find('#')), numbers).empty()) return;
        found |= numbers.size() == 5 || numbers.size() > 6;
    });
    return found;
}

bool is_our_picture(const Path& path) {
    const std::string name = to_text(path.filename()), stem = to_text(path.stem());
    if (name == "predictions.jpg" || name == "chart.png" || name == "cloud.png") return true;
    // The two charts are written together.
    if (name.starts_with("chart_") && name.ends_with(".png"))
        return path_exists(path.parent_path() / "chart.png");
    return name.starts_with("aug_") && name.ends_with(".jpg") && std::ranges::count(stem, '_') == 2 &&
           stem.find_first_not_of("0123456789_", 3) == std::string::npos;
}

PathKeys::PathKeys() : working_folder_(absolute_path({})) {}

std::string PathKeys::of(const Path& path) const {
    return comparable_name(whole_path(path_from(working_folder_, path)));
}

bool is_image_name(const Path& path) {
    return std::ranges::find(kImageExtensions, extension_of(path)) != kImageExtensions.end();
}

std::vector<std::string> images_in(const Path& folder, std::vector<std::string>& faults) {
    Scan search;
    search.faults = &faults;
    std::vector<std::string> images = std::move(search.scan(folder).images);
    std::ranges::sort(images);
    return images;
}

ImageFolderContent::ImageFolderContent(const Path& folder) : FolderFiles(std::move(Scan().scan(folder))) {
    for (const std::string& image : images) image_stems_.insert(to_text(to_path(image).stem()));
    if (!images.empty()) add_labels_kept_apart(folder);
    for (auto* files : {&images, &xml_files, &text_files, &json_files, &csv_files}) std::ranges::sort(*files);
}

/// a/images/b has a/labels/b.
void ImageFolderContent::add_labels_kept_apart(const Path& folder) {
    Path above = whole_folder(folder), below;
    for (; above.has_relative_path(); above = above.parent_path()) {
        const std::string name = lower_case(to_text(above.filename()));
        if (name == "images" || name == "jpegimages") break;
        below = above.filename() / below;
    }
    if (!above.has_relative_path()) return;
    Scan apart;
    for (const char* labels : kLabelFolders) {
        if (const Path place = above.parent_path() / labels / below; is_folder(place)) apart.scan(place);
    }
    // The siblings of `images` may keep their labels there too.
    std::unordered_set<std::string> others;
    for (const Path& sibling : below.empty() ? list_folder(above.parent_path()) : std::vector<Path>()) {
        if (comparable_name(sibling) == comparable_name(above) || apart.visited.empty()) continue;
        for (const Path& file : list_folder(sibling)) {
            if (is_image_name(file)) others.insert(to_text(file.stem()));
        }
    }
    const auto is_ours = [&](const std::string& file) {
        return !others.contains(to_text(to_path(file).stem()));
    };
    std::ranges::copy_if(apart.xml_files, std::back_inserter(xml_files), is_ours);
    std::ranges::copy_if(apart.text_files, std::back_inserter(text_files), is_ours);
}

bool ImageFolderContent::has_image_named_like(const Path& file) const {
    return image_stems_.contains(to_text(file.stem()));
}

std::vector<std::string> ImageFolderContent::labels_without_image(std::span<const Path> used) const {
    const auto without_extension = [&](const Path& file) {
        const std::string key = key_of(file);
        return key.substr(0, key.rfind('.'));
    };
    const auto folder_of = [](const std::string& key) { return key.substr(0, key.find_last_of("/\\")); };
    std::unordered_set<std::string> settled, folders_in_use;
    for (const Path& file : used) {
        if (!file.empty()) folders_in_use.insert(folder_of(*settled.insert(without_extension(file)).first));
    }
    std::vector<std::string> left;
    for (const auto* files : {&text_files, &xml_files, &json_files}) {
        for (const std::string& name : *files) {
            const Path file = to_path(name);
            const std::string key = without_extension(file);
            if (settled.contains(key)) continue;
            const bool is_spare_copy = has_image_named_like(file) && !folders_in_use.contains(folder_of(key));
            if (is_spare_copy || !holds_labels(file)) continue;
            settled.insert(key);
            left.push_back(name);
        }
    }
    return left;
}

}  // namespace stoker
