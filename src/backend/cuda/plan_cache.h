#pragma once

#include <memory>
#include <string>

#include "stoker/base/files.h"

namespace stoker::cuda {

/// Which engine won the timing for each convolution, kept from run to run. The file is a line that names
/// the format, then a convolution and an engine on each line. Any other file counts as empty.
/// Identical GPUs have the same file. Their caches then share their content, across threads.
class PlanCache {
public:
    /// With an empty path nothing is kept.
    explicit PlanCache(const Path& file);

    /// Empty if it has not been timed.
    std::string winner(const std::string& convolution) const;
    /// Returns the engine to use: the one that won first in this process. So identical GPUs compute alike,
    /// and as they will in the next run.
    std::string remember(const std::string& convolution, const std::string& engine);
    /// Writes what is new, beside what other runs have added meanwhile. A failure only warns.
    void save();

private:
    struct Content;
    std::shared_ptr<Content> content_;
};

}  // namespace stoker::cuda
