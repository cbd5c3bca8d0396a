#pragma once

#include "data/augment/painter.h"
#include "data/feed/plan_writer.h"

namespace stoker {

/// Plans a training sample, fetches its images and paints it. One for each thread.
class SampleMaker {
public:
    SampleMaker(const Dataset& dataset, const SampleOrder& order, ImageCache& cache,
                const LoaderOptions& options);
    SampleMaker(const SampleMaker&) = delete;
    SampleMaker& operator=(const SampleMaker&) = delete;

    /// Fills all of `truths`, and returns how many of them are in use. It fills all of `pixels` too, unless
    /// it can leave them to the device that `feed` names.
    int make(uint64_t place, MutableImageView pixels, std::span<Truth> truths, const FeedPlace& feed = {});

    /// The time that the last sample took.
    const StageSeconds& seconds() const { return seconds_; }

private:
    const SamplePlan& paint_or_leave(uint64_t place, MutableImageView pixels);
    std::optional<SourceSizes> measure(size_t image, size_t tile, Detail detail);

    SourceFetcher fetcher_;
    PlanWriter writer_;
    Planner planner_;
    Painter painter_;
    FeedPlace feed_;
    StageSeconds seconds_;
};

}  // namespace stoker
