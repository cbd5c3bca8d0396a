#pragma once

#include "stoker/config/data_file.h"

// What can stand in for a .data file.

namespace stoker {

/// The defaults, with no set yet. `place` is named in messages.
DataFile blank_data_file(const Path& place);

DataFile parse_data_yaml(std::string_view text, const Path& path, Diagnostics& diagnostics);

/// The .data file or data.yaml that describes a folder, if it has just one.
std::optional<Path> find_description(const Path& folder);
/// Of a folder, with its splits if it has them, or of one JSON, XML or list file.
DataFile describe_set(const Path& path);

}  // namespace stoker
