#pragma once

#include <array>
#include <memory>

#include "data/augment/painter.h"
#include "data/augment/planner.h"

namespace stoker {

/// Plans a training sample, fetches its images and paints it. One for each thread.
class SampleMaker {
public:
    SampleMaker(const Dataset& dataset, const SampleOrder& order, ImageCache& cache,
                const LoaderOptions& options);
    SampleMaker(const SampleMaker&) = delete;
    SampleMaker& operator=(const SampleMaker&) = delete;

    /// Fills all of `pixels` and of `truths`, and returns how many of those are in use.
    int make(uint64_t place, MutableImageView pixels, std::span<Truth> truths);

    /// The time that the last sample took.
    const StageSeconds& seconds() const { return seconds_; }

private:
    std::optional<SourceSizes> fetch(size_t image, size_t tile, Detail detail);

    const Dataset& dataset_;
    ImageCache& cache_;
    std::array<ImageRequest, 4> requests_;  ///< For each Detail.
    Planner planner_;
    Painter painter_;
    std::array<SourceImage, kMostTiles> sources_;
    std::array<FetchSpace, kMostTiles> spaces_;  ///< They hold the sources that the cache does not.
    std::array<std::shared_ptr<const SourceImage>, kMostTiles>
        photos_;       ///< Held until the sample is painted.
    Decoder decoder_;  ///< Lent to each space, as it may hold a whole photo.
    StageSeconds seconds_;
};

}  // namespace stoker
