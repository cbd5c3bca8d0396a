#pragma once

#include <array>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "stoker/base/files.h"

namespace stoker {

/// With some that no build decodes, so that they are named rather than passed over.
constexpr std::array<std::string_view, 15> kImageExtensions = {".jpg",  ".jpeg", ".png",  ".bmp",  ".tif",
                                                               ".tiff", ".webp", ".jfif", ".jpe",  ".ppm",
                                                               ".pgm",  ".gif",  ".heic", ".heif", ".avif"};

inline constexpr std::array kLabelFolders = {"labels", "Labels", "Annotations", "annotations"};

bool is_image_name(const Path& path);

/// The content tells the labels of one image from lists, names, notes and detections.
bool holds_labels(const Path& file);

/// A picture that Stoker itself writes into the working directory, going by its name.
bool is_our_picture(const Path& path);

/// Gives the same text for the spellings of a path that differ only in where they start.
class PathKeys {
public:
    PathKeys();
    std::string of(const Path& path) const;

private:
    Path working_folder_;
};

/// The images in a folder and its subfolders, and the files that may be their labels.
struct FolderFiles {
    std::vector<std::string> images, xml_files, text_files, json_files, csv_files;
};

/// Sorted. A subfolder that cannot be read adds to `faults`.
std::vector<std::string> images_in(const Path& folder, std::vector<std::string>& faults);

/// Those of a set, sorted, with the labels that it keeps in a folder apart.
class ImageFolderContent : public FolderFiles {
public:
    /// Throws an Error if a folder cannot be read.
    explicit ImageFolderContent(const Path& folder);

    std::string key_of(const Path& file) const { return keys_.of(file); }
    bool has_image_named_like(const Path& file) const;
    /// The label files whose images are gone. `used` are those that the images took.
    std::vector<std::string> labels_without_image(std::span<const Path> used) const;

private:
    void add_labels_kept_apart(const Path& folder);

    PathKeys keys_;
    std::unordered_set<std::string> image_stems_;
};

}  // namespace stoker
