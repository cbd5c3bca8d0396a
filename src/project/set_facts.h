#pragma once

#include "project/split.h"

namespace stoker {

/// What the choice of a model and its size depends on.
struct SetFacts {
    size_t training_images = 0, measured_images = 0;
    double boxes_per_image = 0;
    double photo_width = 0, photo_height = 0;  ///< Typical ones.
    /// A quarter of the objects are smaller than this: the root of the box's share of its photo.
    double small_share = 0;

    double photo_side() const;
    /// The side of such a small object, when its photo fills `input`.
    double small_pixels(Size input) const;
    /// How many inputs cover a photo at this scale.
    double tiles(Size input, double scale) const;
};

/// Reads the headers of a few of the images.
SetFacts measure_set(const Split& split);

}  // namespace stoker
