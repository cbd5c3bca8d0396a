#pragma once

#include <optional>

#include "stoker/base/random.h"
#include "stoker/config/augment_settings.h"
#include "stoker/image/transform.h"
#include "stoker/math/box.h"

namespace stoker {

/// A quarter of a mosaic.
struct Quadrant {
    bool right = false, bottom = false;
    int cut_x = 0, cut_y = 0;
};

/// The geometry of one source image in a sample. Its window is resized to a canvas, of which `area`
/// shows all or a part.
struct Crop {
    Orientation orientation;
    Size original;  ///< After the orientation, as is the window.
    Rect window;    ///< In the pixels of the unreduced image. It may reach beyond them.
    Rect canvas;    ///< In the sample's pixels.
    Rect area;
};

Orientation draw_orientation(const AugmentSettings& settings, Random& random);
Rect area_of(const Quadrant& quadrant, Size sample);

/// As Darknet's `jitter` and `resize` do.
Crop draw_crop(const AugmentSettings& settings, Size original, Size sample,
               const std::optional<Quadrant>& quadrant, Random& random);

/// Along one axis, the whole pixels of the stored image that are resized to whole pixels of the sample.
class AxisMap {
public:
    AxisMap(double image_begin, double image_length, int area_begin, int area_length, int stored_length);

    int source_begin = 0, source_length = 0;
    int target_begin = 0, target_length = 0;

    /// Where a fraction of the image lands in the sample. This follows the pixels, rounding included.
    double to_sample(double fraction) const;

private:
    double image_begin_;
    double scale_;  ///< Sample pixels for each stored one.
    int stored_length_;
};

/// A crop, fitted to the pixels that the cache holds.
class PixelMap {
public:
    PixelMap(const Crop& crop, Size stored);

    /// In the stored image, before the orientation. Empty if the tile shows only padding.
    Rect source() const;
    /// In the sample.
    Rect target() const { return {x_.target_begin, y_.target_begin, x_.target_length, y_.target_length}; }
    /// A label's box in the sample's pixels, not clipped.
    Box to_sample(Box label) const;

private:
    Orientation orientation_;
    Size stored_;  ///< After the orientation.
    AxisMap x_, y_;
};

}  // namespace stoker
