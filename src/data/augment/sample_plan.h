#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/augment/affine.h"
#include "stoker/image/transform.h"
#include "stoker/math/box.h"

namespace stoker {

constexpr size_t kMostTiles = 4;
/// The places in the table of noise at which a row may start.
constexpr size_t kNoiseStarts = 65536;

/// Some of the items in one of a SamplePlan's lists. It is no pointer, so it holds in a copy on any device.
struct ListPart {
    size_t begin = 0, count = 0;

    template <typename T>
    std::span<const T> of(const std::vector<T>& list) const {
        return std::span(list).subspan(begin, count);
    }
};

/// How one image is painted into a sample, in the order of the steps.
struct TilePlan {
    size_t image = 0;  ///< In the data set.
    Rect source;       ///< In the image as the cache holds it. It is turned, and resized to `target`.
    Orientation orientation;
    Rect target;  ///< In the sample. Empty if the tile shows only padding.
    Rect area;    ///< In the sample. Around `target`, it is filled with the image's mean colour.
    /// For a turned sample, in place of `source`, `orientation` and `target`: from the sample's pixels to the
    /// image's. The first tile of a turned mosaic has all the area.
    std::optional<Affine> to_source;
    ColourShift colour;
    Rect finish;        ///< In the sample: what the blur and the noise cover.
    int blur_side = 0;  ///< Of the Gaussian kernel; 0 for none.
    ListPart sharp;     ///< What the blur spares.
    ListPart noise;     ///< One start for each row of `finish`, or none.
};
static_assert(std::is_trivially_copyable_v<TilePlan>);

/// All that chance decides about a training sample. A painter draws no random number and sees no label.
struct SamplePlan {
    Size size;
    std::vector<TilePlan> tiles;
    bool mixup = false;  ///< Two tiles cover the sample each, and are averaged. Otherwise none overlap.
    std::vector<Rect> sharp;
    std::vector<uint16_t> noise;
    std::vector<Truth> truths;
};

}  // namespace stoker
