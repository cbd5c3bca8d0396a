#pragma once

#include <string>
#include <string_view>

namespace stoker::hub {

/// In lower-case hexadecimal. Empty in a build that cannot download, which has no library for it.
std::string sha256_of(std::string_view bytes);

}  // namespace stoker::hub
