#pragma once

#include <string>
#include <string_view>

#include "cli/command.h"
#include "stoker/project/project.h"

namespace stoker {

/// The value of -size. Throws a UsageError.
Size parse_size_flag(std::string_view text);

/// The flags that `init` shares with `train` on a folder.
class ProjectFlags {
public:
    enum class Verb { init, train };

    ProjectFlags(Command& command, Verb verb);
    ProjectFlags(const ProjectFlags&) = delete;

    // Call these after parsing.

    ProjectOptions options() const;
    /// For `train` with a cfg, which has no use for them.
    void refuse() const;

private:
    const Command& command_;
    ProjectOptions options_;
    std::string size_;
    float valid_share_ = 0;
    bool tile_ = false, no_tile_ = false;
};

}  // namespace stoker
