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

    // Our own, from [net]. docs/recipe.md and docs/loader.md explain these.
    float mosaic_off = 0;     ///< The share of the run, at its end, without mosaic and mixup.
    float size_start = 1;     ///< The input's sides at the run's start, as a factor on the cfg's.
    float size_grown = 0.7F;  ///< The share of the run after which the input has its full size.
    float rare_classes = 0;   ///< Images of a class that is in less than this share of them are repeated.

    /// Set by any of the keys below. Each sample is then one zoomed, shifted and turned view, and `jitter`,
    /// `resize`, `mosaic` and `mosaic_bound` are not used.
    bool affine = false;
    float scale_jitter = 0;  ///< The zoom is from 1 - this to 1 + this.
    float translate = 0;     ///< The largest shift, as a share of the input's side.
    float mosaic_share = 0;  ///< The chance that a sample shows four pictures.
    float rotate = 0;        ///< The largest turn to either side, in degrees.
    bool tile = false;       ///< Training and detection take input-sized parts of each photo.
    float tile_scale = 1;    ///< A tile's pixels for each of the photo's: 1 is full resolution.
};

}  // namespace stoker
