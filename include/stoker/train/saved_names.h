#pragma once

#include <span>
#include <string>
#include <vector>

#include "stoker/base/files.h"

// A .weights file does not say what its classes are called.

namespace stoker {

struct SavedNames {
    std::vector<std::string> names;  ///< Empty if they are unknown.
    std::string source;              ///< Where they come from, in words.
    bool is_guess = false;           ///< Nothing but their number ties them to the weights.
};

/// The names of so many classes: those in `given`, which must fit; else those of a .names or .data file in
/// the weights' folder or the one above; else COCO's or VOC's.
SavedNames find_saved_names(const Path& weights, int classes, const Path& given = {});

/// For each of `names`, its place among the `saved`, or -1. Case, blanks and dashes do not matter.
std::vector<int> match_classes(std::span<const std::string> names, std::span<const std::string> saved);

}  // namespace stoker
