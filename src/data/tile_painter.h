#pragma once

#include <vector>

#include "data/tile.h"
#include "stoker/data/image_cache.h"

namespace stoker {

/// Turns plans into pixels. Its working space is of the sample's size, and belongs to one thread.
class TilePainter {
public:
    TilePainter(const AugmentSettings& settings, Size largest, int channels);

    /// Writes the plan's area of `sample`. `boxes` are the tile's own, in the sample's pixels.
    void paint(const SourceImage& source, const TilePlan& plan, const TileLayout& layout,
               std::span<const Truth> boxes, Random& random, MutableImageView sample);

private:
    void paint_picture(ImageView source, const TilePlan& plan, MutableImageView target);
    void blur(int strength, std::span<const Truth> boxes, const Rect& area, MutableImageView sample);
    void add_noise(MutableImageView area, Random& random) const;

    Image resized_, spare_;
    std::vector<uint8_t> noise_;  ///< Each row takes a stretch of this, from a random start.
};

}  // namespace stoker
