#pragma once

#include <string>

#include "cli/command.h"
#include "stoker/project/project.h"

namespace stoker {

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
