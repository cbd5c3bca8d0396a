#pragma once

#include "project/split.h"

namespace stoker {

/// Reads the project in `folder` as `check` would. Throws an Error unless it has the images, boxes and names
/// that it was made of. Prints the warnings of those kinds that reading the source has not given.
/// Returns the topics of both.
Topics read_back(const Path& folder, const Project& project, const Source& source, const Split& split);

}  // namespace stoker
