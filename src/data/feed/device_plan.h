#pragma once

#include "data/augment/sample_plan.h"
#include "stoker/data/image_cache.h"
#include "stoker/math/paint.h"

namespace stoker {

/// A device paints all but blur, which each image library rounds in its own way.
bool suits_device(const SamplePlan& plan);

/// The part of its image that a tile reads. It may be empty.
Rect part_shown(const TilePlan& tile, Size stored, Size sample);

/// The plan in a device's terms. `parts` has the part_shown() of each tile, on the device, and `sources`
/// their images, whose pixels are not read. The plan's noise will be at `first_noise_start` in the batch's.
PaintSample device_sample(const SamplePlan& plan, std::span<const SourceImage> sources,
                          std::span<const ImageView> parts, int first_noise_start);

}  // namespace stoker
