#pragma once

#include "data/augment/sample_plan.h"
#include "stoker/config/augment_settings.h"
#include "stoker/data/image_cache.h"

namespace stoker {

/// The table of which each noisy row takes a stretch: max(0, N(0, gaussian_noise²)). Empty without noise.
std::vector<uint8_t> make_noise(const AugmentSettings& settings, Size largest, int channels);
Colour shifted(Colour colour, int channels, const ColourShift& shift);

/// Turns plans into pixels on the CPU. Its working space is of the sample's size, and belongs to one thread.
class Painter {
public:
    Painter(const AugmentSettings& settings, Size largest, int channels);

    /// Writes all of `sample`, which has the plan's size. `sources` has the image of each tile.
    void paint(const SamplePlan& plan, std::span<const SourceImage> sources, MutableImageView sample);

private:
    void paint_picture(ImageView source, const TilePlan& tile, MutableImageView target);
    void blur(const TilePlan& tile, std::span<const Rect> spared, MutableImageView sample);
    void add_noise(std::span<const uint16_t> starts, MutableImageView area) const;

    Image resized_, spare_;
    Image second_;  ///< For mixup.
    std::vector<uint8_t> noise_;
};

}  // namespace stoker
