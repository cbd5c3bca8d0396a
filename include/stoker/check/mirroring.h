#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "stoker/base/diagnostics.h"

namespace stoker {

/// Two classes that a mirror turns into each other, going by their names, such as "turn left" and
/// "turn right".
std::optional<std::pair<std::string, std::string>> find_mirrored_classes(std::span<const std::string> names);

/// For a cfg that mirrors its images.
void warn_of_mirroring(std::span<const std::string> names, const Location& cfg, Diagnostics& diagnostics);

}  // namespace stoker
