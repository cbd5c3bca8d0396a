#include "stoker/backend/user_cache.h"

#include "stoker/base/process.h"

namespace stoker {

Path user_cache_file(std::string_view name) {
    constexpr std::pair<const char*, const char*> kPlaces[] = {{"STOKER_CACHE", ""},
                                                               {"XDG_CACHE_HOME", "stoker"},
                                                               {"LOCALAPPDATA", "stoker"},
                                                               {"HOME", ".cache/stoker"}};
    for (const auto& [variable, folder] : kPlaces) {
        const std::string root = environment_variable(variable).value_or("");
        if (!root.empty()) return to_path(root) / folder / to_path(name);
    }
    return {};
}

}  // namespace stoker
