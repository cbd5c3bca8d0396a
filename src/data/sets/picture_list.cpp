#include "stoker/data/picture_list.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "data/sets/image_folder.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"
#include "stoker/config/set_files.h"

namespace stoker {
namespace {

bool is_list_name(const Path& path) {
    const std::string extension = extension_of(path);
    return extension == ".txt" || extension == ".list" || extension == ".lst";
}

/// A pattern such as photos/* also names the labels of its pictures, and their list of classes.
bool is_label_among(const Path& file, const std::unordered_set<std::string>& stems) {
    if (file.filename() == "classes.txt") return !stems.empty();
    const std::string extension = extension_of(file);
    return (extension == ".txt" || extension == ".xml" || extension == ".json") &&
           stems.contains(to_text(Path(file).replace_extension())) &&
           (extension != ".txt" || holds_labels(file) || trim(head_of(file)).empty());
}

class Gatherer {
public:
    PictureList list;

    void add_file(std::string file) {
        if (seen_.insert(keys_.of(expand_home(file))).second) list.files.push_back(std::move(file));
    }

    void add_folder(const Path& folder) {
        if (path_exists(folder / kResultsMarker)) {
            return print_warning("{} is passed over, as it holds results. If it does not, delete {}",
                                 to_text(folder), to_text(folder / kResultsMarker));
        }
        std::vector<std::string> images = images_in(folder, list.faults);
        std::erase_if(images, [](const std::string& image) { return is_our_picture(to_path(image)); });
        if (images.empty()) fail("{}: there is no picture in this folder or below it", to_text(folder));
        list.folders.push_back(folder);
        for (std::string& image : images) add_file(std::move(image));
    }

    void add_list(const Path& file) {
        constexpr int kMostNamed = 10;
        const PathFinder finder = PathFinder::named_in(file), own({file.parent_path()});
        int entries = 0, missing = 0;
        for_each_line(read_text(file, kMaxListBytes, kMaxLineBytes), [&](std::string_view line, int number) {
            line = trim(line);
            if (line.empty()) return;
            std::optional<Path> picture = finder.find(line);
            if (!picture) picture = find_own_file(own, line);
            if (!picture && line.starts_with('#')) return;
            ++entries;
            if (picture) return add_file(to_text(*picture));
            if (++missing > kMostNamed) return;
            list.faults.push_back(
                fmt::format("{}:{}: {} is not found from the working directory or from the list's folder",
                            to_text(file), number, line.substr(0, 500)));
        });
        if (entries == 0)
            fail("{}: the list is empty. Write the path of a picture on each line.", to_text(file));
        if (missing > kMostNamed)
            fail("{}: {} more of its pictures are not found", to_text(file), missing - kMostNamed);
    }

private:
    PathKeys keys_;
    std::unordered_set<std::string> seen_;
};

}  // namespace

bool holds_pictures(const Path& source) {
    const Path path = expand_home(to_text(source));
    return is_list_name(path) || is_folder(path);
}

PictureList list_pictures(std::span<const Path> sources) {
    std::unordered_set<std::string> stems;
    for (const Path& source : sources) {
        if (is_image_name(source)) stems.insert(to_text(Path(source).replace_extension()));
    }
    Gatherer gatherer;
    for (const Path& source : sources) {
        const Path path = expand_home(to_text(source));
        try {
            if (is_label_among(source, stems)) continue;
            if (is_folder(path)) {
                gatherer.add_folder(path);
            } else if (is_list_name(path)) {
                gatherer.add_list(path);
            } else {
                gatherer.add_file(verbatim_text(source));
            }
        } catch (const Error& error) {
            gatherer.list.faults.emplace_back(error.what());
        }
    }
    return std::move(gatherer.list);
}

}  // namespace stoker
