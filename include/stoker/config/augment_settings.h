#pragma once

namespace stoker {

/// How training images are varied. The names are the cfg's keys; docs/cfg.md explains each.
struct AugmentSettings {
    // From [net].
    bool flip = true;
    bool flip_vertical = false;
    bool rotate90 = false;
    float hue = 0;
    float saturation = 1;
    float exposure = 1;
    int blur = 0;
    int gaussian_noise = 0;
    bool mosaic = false;
    bool mosaic_bound = false;
    bool mixup = false;
    bool letter_box = false;
    int resize_step = 32;

    // From the last head.
    float jitter = 0.2F;
    float resize = 1;
    float random = 0;  ///< The largest multi-scale factor, or 0. The cfg's `random=1` arrives as 1.4.
    int max_boxes = 200;

    float mosaic_off = 0;  ///< From [net]: the share of the run, at its end, without mosaic and mixup.
};

}  // namespace stoker
