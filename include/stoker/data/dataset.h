#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/diagnostics.h"
#include "stoker/base/files.h"
#include "stoker/math/box.h"

namespace stoker {

struct DatasetOptions {
    int classes = 0;
    bool for_training = false;   ///< A set without a single box is then an error.
    bool labels_only = false;    ///< The images need not exist, as for a `difficult` list.
    std::vector<int> class_map;  ///< If not empty, a label's class c stands for class_map[c].
};

/// The images of a list file, with their labels.
class Dataset {
public:
    /// Reads the list and all label files. What cannot be used is skipped with a warning.
    /// If nothing is left, adds an error and returns an empty set.
    static Dataset load(const Path& list, const DatasetOptions& options, Diagnostics& diagnostics);

    size_t size() const { return entries_.size(); }
    bool empty() const { return entries_.empty(); }
    size_t truth_count() const { return truths_.size(); }

    /// Where the image was found.
    Path image_path(size_t index) const { return to_path(image_file(index)); }
    std::string_view image_file(size_t index) const;
    /// The list's own words for it.
    std::string_view written_path(size_t index) const;
    /// Its place among the list's entries, from 0, counting those that were skipped.
    size_t list_position(size_t index) const { return entries_[index].position; }
    std::span<const Truth> truths(size_t index) const;

    /// At most `count` of the images, taken evenly from the whole list.
    Dataset subset(size_t count) const;

private:
    friend class DatasetBuilder;

    struct Entry {
        size_t text_begin = 0;  ///< Of the found path. The written one ends where the entry's text ends.
        size_t truths_begin = 0;
        uint32_t text_length = 0, found_length = 0, written_length = 0;
        uint32_t truth_count = 0, position = 0;
    };

    std::vector<Entry> entries_;
    std::string text_;
    std::vector<Truth> truths_;
};

/// The label file of an image: where Darknet's rules put it, or else, if only that one exists, in a
/// `labels` folder that mirrors the image's own.
Path label_path_for(const Path& image);

}  // namespace stoker
