#pragma once

#include <future>

#include "stoker/config/data_file.h"
#include "stoker/engine/replica.h"

namespace stoker {

/// Names, times and writes the .weights files of a run. Writing goes on beside training.
class Checkpoints {
public:
    Checkpoints(const Model& model, const DataFile& data, Path folder);

    Path path(std::string_view suffix) const;
    /// The suffixes that Darknet writes after this iteration, "best" aside.
    std::vector<std::string> due(int iteration) const;

    /// Returns at once, unless the previous save is still being written. Throws if a parameter is not finite.
    void save(std::vector<std::string> suffixes, int iteration, Snapshot snapshot);
    /// Waits for the writing, and throws if the latest failed.
    void finish();

private:
    const Model& model_;
    Path folder_;
    std::string base_;
    int numbered_interval_, last_interval_;
    std::future<void> writing_;
};

}  // namespace stoker
