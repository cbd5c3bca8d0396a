#pragma once

#include <cstddef>

#include "stoker/image/image.h"
#include "stoker/math/box.h"

namespace stoker {

struct InputFormat {
    int width = 0, height = 0, channels = 3;
    bool letter_box = false;

    size_t values() const { return static_cast<size_t>(width) * height * channels; }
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
Placement write_network_input(ImageView image, Size original, const InputFormat& format, float* input);

}  // namespace stoker
