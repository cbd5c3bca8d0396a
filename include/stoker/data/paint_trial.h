#pragma once

#include <vector>

#include "stoker/data/loader.h"
#include "stoker/math/paint.h"

namespace stoker {

/// A batch with a run's augmentation, to try a device's painter on. Its one image is made up, so it reads no
/// file.
struct PaintTrial {
    std::vector<PaintSample> samples;
    std::vector<uint16_t> noise_starts;
    std::vector<uint8_t> noise;
    std::vector<uint8_t> expected;  ///< From the host's painter.
    double host_seconds = 0;        ///< On one thread.
};

/// It has sharp edges, smooth slopes and grain, in all hues.
Image make_trial_image(const LoaderOptions& options);
/// At the cfg's size. `on_device` is a dense copy of `image`.
PaintTrial make_paint_trial(const Dataset& dataset, LoaderOptions options, ImageView image,
                            const uint8_t* on_device);

}  // namespace stoker
