#pragma once

#include <vector>

#include "data/tile_painter.h"
#include "stoker/data/loader.h"

namespace stoker {

/// Makes training samples, each a pure function of the seed and its place in the run. One for each thread.
class SampleMaker {
public:
    SampleMaker(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options);

    /// Fills all of `pixels` and of `truths`, and returns how many of those are in use.
    int make(uint64_t place, MutableImageView pixels, std::span<Truth> truths);

    /// The time spent since the last call.
    StageSeconds take_seconds() { return std::exchange(space_.seconds, {}); }

private:
    void make_mosaic(size_t first, Random& random, MutableImageView pixels);
    void add_tile(size_t index, const std::optional<Quadrant>& quadrant, Random& random,
                  MutableImageView pixels);
    SourceImage fetch_or_replace(size_t& index, Random& random);
    void place_boxes(std::span<const Truth> labels, const TilePlan& plan, const TileLayout& layout,
                     Random& random);
    void keep_boxes(const TilePlan& plan, bool in_mosaic, Size sample);

    const Dataset& dataset_;
    ImageCache& cache_;
    AugmentSettings settings_;
    uint64_t seed_;
    uint64_t first_plain_place_;  ///< From here on, images are not combined.
    ImageRequest request_;
    FetchSpace space_;
    TilePainter painter_;
    Image second_;                   ///< For mixup.
    std::vector<Truth> tile_boxes_;  ///< In the sample's pixels.
    std::vector<Truth> kept_;
};

}  // namespace stoker
