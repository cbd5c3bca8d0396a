#pragma once

#include <cstddef>

#include "stoker/image/image.h"
#include "stoker/math/box.h"

namespace stoker {

struct InputFormat {
    int width = 0, height = 0, channels = 3;
    bool letter_box = false;
    /// Above 0, a picture is also shown in tiles, at this many input pixels for each of its own.
    float tile_scale = 0;

    size_t values() const { return static_cast<size_t>(width) * height * channels; }
};

enum class ChannelOrder { rgb, bgr };

/// A caller's picture: grey, or three colours with or without alpha after them. Any size and stride will do.
struct Pixels {
    ImageView view;
    ChannelOrder order = ChannelOrder::rgb;

    Pixels(ImageView image, ChannelOrder colours = ChannelOrder::rgb) : view(image), order(colours) {}
    Pixels(MutableImageView image, ChannelOrder colours = ChannelOrder::rgb) : view(image), order(colours) {}
};

/// Where a picture lies in the network's input.
struct Placement {
    Size original;  ///< The picture's own size.
    Size fitted;    ///< Its size in the input, which is all of the input without letter_box.
    Size input;

    /// From fractions of the input to fractions of the picture.
    Box to_image(const Box& box) const;
};

/// Writes the [height][width][channels] floats in 0..1 that Darknet feeds a network for inference:
/// a bilinear resize with the corners aligned. `original` is the image's size before any reduction.
Placement write_network_input(Pixels pixels, Size original, const InputFormat& format, float* input);
/// One of `parts` bands of the same, so that threads can share a picture.
Placement write_network_band(Pixels pixels, Size original, const InputFormat& format, int part, int parts,
                             float* input);

}  // namespace stoker
