#pragma once

#include <cstdint>
#include <optional>

#include "stoker/base/files.h"

namespace stoker {

/// What Linux control groups (v1 or v2) leave to this process. Empty where there is no limit.
struct ContainerLimits {
    std::optional<double> cores;
    std::optional<uint64_t> free_bytes;
};

/// `root` is the folder that holds proc/ and sys/.
ContainerLimits read_container_limits(const Path& root = "/");

/// The number after `key` in a file of "key value" lines, such as /proc/meminfo.
std::optional<double> read_statistic(const Path& file, std::string_view key);

}  // namespace stoker
