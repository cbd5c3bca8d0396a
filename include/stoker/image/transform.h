#pragma once

#include <span>

#include "stoker/image/image.h"

// Source and target have the same channels and, unless a function says so, do not overlap.

namespace stoker {

/// One of the eight ways to turn and mirror a picture: first the transposition, then the flips.
struct Orientation {
    bool transpose = false, flip_x = false, flip_y = false;

    bool operator==(const Orientation&) const = default;
    Size turned(Size size) const { return transpose ? size.transposed() : size; }
};

void copy_pixels(ImageView source, MutableImageView target);
void orient(ImageView source, Orientation orientation, MutableImageView target);

/// The same pixels with the last row first.
inline ImageView upside_down(ImageView image) {
    return {image.row(image.height - 1), image.width, image.height, image.channels, -image.stride};
}

/// Bilinear, with half-pixel centres and no antialiasing.
void resize_linear(ImageView source, MutableImageView target);
/// Each target pixel is the mean of the area that it covers. Neither side may grow.
void resize_area(ImageView source, MutableImageView target);
/// `side` is odd, and sets the deviation by OpenCV's rule. The image is mirrored at its edges.
void gaussian_blur(ImageView source, int side, MutableImageView target);

/// From three channels to one, with the weights of JPEG.
void to_grey(ImageView source, MutableImageView target);

Colour mean_colour(ImageView image);
/// Replaces `target` by the mean of the two.
void blend_evenly(ImageView source, MutableImageView target);
void add_saturating(const uint8_t* amounts, std::span<uint8_t> values);

struct ColourShift {
    float hue = 0;  ///< In turns.
    float saturation = 1, exposure = 1;

    bool operator==(const ColourShift&) const = default;
};

/// Darknet's change of colour in 8-bit HSV, as one pass that can also mirror left to right.
/// The result is the same on every CPU. A grey image takes the exposure only.
void shift_colours(ImageView source, const ColourShift& shift, bool mirror, MutableImageView target);

}  // namespace stoker
