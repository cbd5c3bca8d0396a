#pragma once

#include <span>
#include <string>
#include <vector>

#include "stoker/base/files.h"

namespace stoker {

/// A folder that has a file of this name holds a detector's results. No search for pictures enters it.
inline constexpr const char* kResultsMarker = ".stoker-results";

/// Pictures to detect in. Unlike a Dataset's, they need no labels.
struct PictureList {
    std::vector<std::string> files;  ///< Each once. One that was named by itself keeps its spelling.
    std::vector<Path> folders{};     ///< Those among the sources.
    std::vector<std::string>
        faults{};  ///< Of the folders and lists. Whether a picture can be read is not tried.
};

/// Whether it is a folder, or a list by its name.
bool holds_pictures(const Path& source);

/// Each source is a picture, a folder that is searched with its subfolders, or a list with a path on each
/// line.
PictureList list_pictures(std::span<const Path> sources);

}  // namespace stoker
