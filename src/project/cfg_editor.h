#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// Changes values in a cfg's text, and leaves the rest, comments included, as it was. Sections count from 0,
/// which is [net].
class CfgEditor {
public:
    explicit CfgEditor(std::string_view text);

    std::optional<std::string> value(size_t section, std::string_view key) const;
    /// The comment on the line above the key, without its `#`; empty if there is none.
    std::string comment(size_t section, std::string_view key) const;

    /// A `comment` takes the place of the one above the key. Repeats of the key go, as readers disagree on
    /// which counts.
    void set(size_t section, std::string_view key, std::string_view value, std::string_view comment = {});
    /// With the comment above it.
    void remove(size_t section, std::string_view key);
    /// What stands before the first section.
    std::string& heading() { return heading_; }

    std::string text() const;

private:
    using Lines = std::vector<std::string>;

    std::string heading_;
    std::vector<Lines> sections_;
};

}  // namespace stoker
