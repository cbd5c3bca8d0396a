#pragma once

#include "darknet.h"
#include "libdarknet/faults.h"
#include "stoker/base/files.h"
#include "stoker/image/image.h"

namespace stoker::libdarknet {

/// One of Darknet's images, while it is ours.
class Planes {
public:
    /// Filled with 0. Throws for a size that no picture has.
    Planes(Size size, int channels);
    explicit Planes(ImageView pixels);

    image view() const { return {size_.width, size_.height, channels_, values_.get()}; }
    image release() { return {size_.width, size_.height, channels_, values_.release()}; }

private:
    Size size_;
    int channels_;
    Allocated<float> values_;
};

/// Throws unless it has pixels.
void check_image(const image& picture);

Planes load_planes(const Path& file);
/// Darknet's bilinear resize, with the corners aligned.
Planes resized(const image& picture, Size size);
Planes letterboxed(const image& picture, Size size);
/// Of a colour image, with the weights of to_grey().
Planes greyed(const image& picture);
/// The size that a letterboxed picture has within `frame`.
Size fitted_size(Size picture, Size frame);

/// To [height][width][channels].
void interleave(const image& picture, float* values);
void to_bytes(const image& picture, Image& bytes);

}  // namespace stoker::libdarknet
