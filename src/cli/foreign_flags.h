#pragma once

#include <span>
#include <string_view>

// The flags of AlexeyAB's Darknet and of its maintained fork, for the verbs that do not declare them.

namespace stoker {

struct ForeignFlag {
    enum class Scope { darknet_verbs, all_verbs, export_verb };

    std::string_view name;
    bool takes_value = false;
    Scope scope = Scope::darknet_verbs;
    /// Added to the warning that it has no effect; or why it is refused.
    std::string_view remark{};
    /// Passing over it would give the user something other than what was asked for.
    bool is_refused = false;
};

/// Of two with the same name, the first that is in scope holds.
std::span<const ForeignFlag> foreign_flags();

/// The usual name for another spelling of a flag, or else `name` itself. Both are as normalized_name() gives.
std::string_view usual_flag_name(std::string_view name);

}  // namespace stoker
