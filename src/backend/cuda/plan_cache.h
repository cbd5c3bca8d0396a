#pragma once

#include <map>
#include <string>

#include "stoker/base/files.h"

namespace stoker::cuda {

/// Which engine won the timing for each convolution, kept from run to run. The file is a line that names
/// the format, then a convolution and an engine on each line. Any other file counts as empty.
class PlanCache {
public:
    /// With an empty path nothing is kept.
    explicit PlanCache(Path file);

    /// Empty if it has not been timed.
    std::string winner(const std::string& convolution) const;
    void remember(const std::string& convolution, const std::string& engine);
    /// Writes what is new, beside what other runs have added meanwhile. A failure only warns.
    void save();

private:
    Path file_;
    std::map<std::string, std::string> winners_;
    bool changed_ = false;
};

}  // namespace stoker::cuda
