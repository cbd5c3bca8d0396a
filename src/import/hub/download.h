#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "import/hub/http.h"

namespace stoker::hub {

struct RemoteFile {
    std::string name;  ///< For messages.
    std::string url;
    std::optional<uint64_t> bytes;
    uint64_t most_bytes = 0;
    std::string sha256;  ///< Empty if it is not known.
};

/// Whether the file exists and has the size and checksum that are known.
bool is_copy_of(const RemoteFile& remote, const Path& file);

/// Such as "status 503", or the library's reason.
std::string describe_failure(const Reply& reply);

/// Makes `target` a checked copy, unless it is one. The bytes gather in TARGET.incomplete, from which a later
/// call goes on. While another process holds `lock`, it waits. Throws an Error, or ImportStopped.
void download(const RemoteFile& remote, const Path& target, const Path& lock, const Settings& settings,
              StopToken stop);

}  // namespace stoker::hub
