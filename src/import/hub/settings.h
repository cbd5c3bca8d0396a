#pragma once

#include <functional>
#include <optional>
#include <string>

#include "stoker/base/files.h"
#include "stoker/base/process.h"

namespace stoker::hub {

/// What the variables of the hub's own client say. docs/import.md lists them.
struct Settings {
    using Environment = std::function<std::optional<std::string>(const char*)>;
    static Settings from_environment(const Environment& environment = environment_variable);

    std::string endpoint;  ///< Without a final slash.
    Path cache;
    std::string token;
    bool offline = false;
    bool shows_progress = true;
    /// The seconds to wait for a file's description, and for the next bytes of a file.
    int etag_timeout = 10, download_timeout = 10;
    /// Empty for the system's certificates.
    Path ca_file;
    std::string ca_folders;
};

}  // namespace stoker::hub
