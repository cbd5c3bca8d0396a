#pragma once

#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "stoker/data/picture_list.h"

namespace stoker {

inline constexpr const char* kCropsSubfolder = "crops";

/// Names the results of pictures within a folder. A name is a relative path without an extension: the
/// picture's own, from the folder that all of them lie under. No two are alike, on any system.
class ResultNames {
public:
    explicit ResultNames(Path folder) : folder_(std::move(folder)) {}

    /// One for each file. Throws a UsageError if results would be written among the pictures.
    std::vector<std::string> assign(const PictureList& pictures);

private:
    Path folder_;
    std::unordered_set<std::string> taken_;
};

}  // namespace stoker
