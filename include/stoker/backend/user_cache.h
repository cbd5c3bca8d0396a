#pragma once

#include "stoker/base/files.h"

namespace stoker {

/// A file in the folder where this user's runs keep what they have learnt about the machine: STOKER_CACHE,
/// or `stoker` in the system's cache folder. Neither need exist. Empty if there is no such folder.
Path user_cache_file(std::string_view name);

}  // namespace stoker
