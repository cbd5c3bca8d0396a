#pragma once

#include <optional>
#include <string>

#include "stoker/data/loader.h"

namespace stoker {

enum class Bottleneck { disk, decoding, small_cache, augmentation };

const char* name_of(Bottleneck bottleneck);

struct Verdict {
    Bottleneck cause = Bottleneck::augmentation;
    std::string advice;  ///< The cause in words, and the flag that helps.
};

/// What held a loader back between two readings of its statistics.
Verdict judge_loader(const LoaderStats& before, const LoaderStats& after);

/// Watches a training run, and speaks once if it spends more than a tenth of its time waiting for data.
class Diagnosis {
public:
    /// Judges stretches of at least this length, so that a hiccup goes without comment.
    explicit Diagnosis(double stretch_seconds = 5) : stretch_seconds_(stretch_seconds) {}

    /// Call after each iteration with its wall-clock time, the wait included and any mAP check left out.
    std::optional<Verdict> observe(const LoaderStats& stats, double iteration_seconds);

private:
    double stretch_seconds_;
    double seconds_ = 0;
    std::optional<LoaderStats> start_;
    bool spoken_ = false;
};

}  // namespace stoker
