#pragma once

#include <functional>

#include "data/augment/order.h"
#include "data/augment/sample_plan.h"
#include "data/augment/view.h"
#include "stoker/data/loader.h"

namespace stoker {

/// All that a plan needs to know of an image's file.
struct SourceSizes {
    Size original, stored;
};

/// How much of an image's detail a sample can show.
enum class Detail {
    full,  ///< What the largest input shows at the largest zoom.
    half,
    quarter,
    tiles,  ///< All of it, at `tile_scale`.
};

/// The zoom that Detail::full suffices for, with the default -decode_scale.
float largest_zoom(const AugmentSettings& settings);

/// Plans training samples, each a pure function of the seed and its place in the run. One for each thread.
class Planner {
public:
    /// Gives the sizes of the image that is to be the plan's tile number `tile`. If it gives nothing, the
    /// image cannot be loaded, and another takes its place.
    using Measure = std::function<std::optional<SourceSizes>(size_t image, size_t tile, Detail detail)>;

    /// The data set and the order must outlive it.
    Planner(const Dataset& dataset, const SampleOrder& order, const LoaderOptions& options, Measure measure);

    /// The plan is valid until the next call.
    const SamplePlan& plan(uint64_t place, Size size);

private:
    // Darknet's way.
    void add_mosaic(size_t first, Random& random);
    void add_tile(size_t image, const std::optional<Quadrant>& quadrant, Random& random);
    void place_boxes(std::span<const Truth> labels, const Crop& crop, const PixelMap& map, Random& random);

    // With AugmentSettings::affine.
    void add_view(size_t first, bool mosaic, Random& random);
    void add_picture(size_t image, const View& view, const std::optional<Quadrant>& quadrant, Random& random);
    void finish_view(Random& random);
    Detail detail_for(const View& view) const;

    SourceSizes measure_or_replace(size_t& image, Detail detail, Random& random) const;
    ColourShift draw_colour(Random& random) const;
    void add_blur(int strength, TilePlan& tile);
    void add_noise(TilePlan& tile, Random& random);
    void keep_boxes(const Rect& area, bool in_mosaic);

    const Dataset& dataset_;
    const SampleOrder& order_;
    AugmentSettings settings_;
    Size largest_;
    uint64_t seed_;
    uint64_t first_plain_place_;  ///< From here on, images are not combined.
    Measure measure_;
    std::vector<Truth> tile_boxes_;  ///< In the sample's pixels.
    SamplePlan plan_;
};

}  // namespace stoker
