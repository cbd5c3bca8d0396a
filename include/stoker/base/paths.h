#pragma once

#include <string>

#include "stoker/base/files.h"

// Use these in place of std::filesystem's: MinGW's takes \\server\share for a folder of the current drive.
// to_text() writes forward slashes on every system, so that texts of paths sort and hash alike.

namespace stoker {

bool is_absolute(const Path& path);

/// `path` as seen from `folder`.
inline Path path_from(const Path& folder, const Path& path) {
    return is_absolute(path) ? path : folder / path;
}

/// An empty path is the working directory.
Path absolute_path(const Path& path);

/// Without `.` and `..`, judging by the text alone.
Path normal_path(const Path& path);

/// Absolute, and with the links resolved as far as the path exists.
Path real_path(const Path& path);

/// Equal for spellings that the system takes for the same: on Windows, whatever their case.
std::string comparable_name(const Path& path);

/// UTF-8, with the slashes as they were written.
std::string verbatim_text(const Path& path);

/// An absolute name for a library that opens files by narrow strings.
std::string name_for_library(const Path& path);

}  // namespace stoker
