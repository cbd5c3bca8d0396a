#pragma once

#include <optional>
#include <span>

#include "data/augment/affine.h"
#include "data/augment/crop.h"

// The geometry of AugmentSettings::affine. Pictures are laid out at one zoom, each as a Crop whose window is
// all of it, and the whole is then turned about the sample's centre.

namespace stoker {

/// What the pictures of a sample have in common.
struct View {
    Size sample;
    double zoom = 1;
    double angle = 0;  ///< In radians.
    /// Before the turn: the centre of the picture, or the corner that those of a mosaic share.
    int x = 0, y = 0;
};

View draw_view(const AugmentSettings& settings, Size sample, bool mosaic, Random& random);

/// A whole picture, which at a zoom of 1 fits the sample as it would for detection.
Crop place_picture(const AugmentSettings& settings, const View& view, Size original,
                   const std::optional<Quadrant>& quadrant, Random& random);

/// A photo at `tile_scale`, of which the sample shows a part: mostly one with an object in it.
Crop place_photo(const AugmentSettings& settings, const View& view, Size original,
                 std::span<const Truth> labels, Random& random);

/// From fractions of the upright picture to the sample's pixels.
Affine turned_map(const View& view, const Crop& crop);

/// The box around the ellipse that `label` holds. One around its corners would be up to twice too large.
Box turned_box(const Affine& map, const Box& label);

}  // namespace stoker
