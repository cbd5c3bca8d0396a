#pragma once

#include <span>
#include <string>
#include <vector>

// A class's name must not lead out of the folder, nor to the file of another class, on any system.

namespace stoker {

/// For each class, a text that can stand within a file's name.
std::vector<std::string> class_name_parts(std::span<const std::string> names);
/// For each class, one that can be a whole name.
std::vector<std::string> class_folder_names(std::span<const std::string> names);

}  // namespace stoker
