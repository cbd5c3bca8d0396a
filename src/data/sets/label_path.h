#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "stoker/base/files.h"

namespace stoker {

/// Finds the label files of images. It looks at each folder's surroundings once. Any thread may call.
class LabelFinder {
public:
    /// Its .txt file, or else its .xml or its .json.
    std::optional<Path> find(std::string_view image) const;
    /// `extension` is in lower case.
    std::optional<Path> find(std::string_view image, std::string_view extension) const;

    // For an image that has none.
    /// A file that may be meant for it: one that is named a little otherwise, or that another image may own.
    std::optional<Path> find_doubtful(std::string_view image) const;
    /// The folders that were searched, each with its final slash.
    std::vector<std::string> places_tried(std::string_view image) const;
    /// Where its .txt file would lie.
    Path expected_path(std::string_view image) const;

    /// The other way round: the images called `name` in the folders of any name around a folder of labels.
    std::vector<Path> images_around(const Path& label_folder, const Path& name) const;

private:
    struct Place {
        std::string folder;
        std::vector<Path> rivals;  ///< Other folders whose images might own the labels there.
    };
    /// The folders that lie side by side, by what they hold.
    struct Siblings {
        std::vector<Path> with_images, with_only_labels;
    };
    using FilesByStem = std::unordered_map<std::string, Path>;

    static std::vector<Place> places_for(const std::string& folder);
    const std::vector<Place>& places_of(std::string_view folder) const;
    const std::vector<const Siblings*>& siblings_around(std::string_view folder) const;
    const FilesByStem& label_files_in(const std::string& folder) const;
    /// Whether one of the .txt files in `labels` is named like an image in `images`, when first asked.
    bool holds_labels_of(const std::string& labels, const std::string& images) const;
    /// In folders of any name. `is_contested` becomes true if a namesake of the image lies as near.
    std::vector<Path> find_further(std::string_view image, std::string_view extension,
                                   bool& is_contested) const;

    mutable std::mutex mutex_;
    mutable std::unordered_map<std::string, std::vector<Place>> places_;
    mutable std::unordered_map<std::string, Siblings> siblings_;
    mutable std::unordered_map<std::string, std::vector<const Siblings*>> surroundings_;
    mutable std::unordered_map<std::string, FilesByStem> listings_;
    mutable std::map<std::pair<std::string, std::string>, bool> labelled_folders_;
};

/// Where Darknet looks for the labels of an image.
std::string darknet_label_path(std::string_view image);

}  // namespace stoker
