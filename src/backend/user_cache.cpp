#include "stoker/backend/user_cache.h"

#include <cstdlib>

namespace stoker {

Path user_cache_file(std::string_view name) {
    constexpr std::pair<const char*, const char*> kPlaces[] = {{"STOKER_CACHE", ""},
                                                               {"XDG_CACHE_HOME", "stoker"},
                                                               {"LOCALAPPDATA", "stoker"},
                                                               {"HOME", ".cache/stoker"}};
    for (const auto& [variable, folder] : kPlaces) {
        const char* root = std::getenv(variable);
        if (root != nullptr && *root != '\0') return Path(root) / folder / to_path(name);
    }
    return {};
}

}  // namespace stoker
