#pragma once

#include "project/template.h"
#include "stoker/project/labelled_image.h"
#include "stoker/project/project.h"

namespace stoker {

/// What has been decided for a cfg, beside what the options say.
struct CfgPlan {
    size_t samples = 0;  ///< Of an epoch.
    double tile_scale = 0;
    bool mirrors = true;
    bool has_chosen_size = false;  ///< With the objects' sizes in mind, so there is no advice to give on it.
    bool is_undivided = false;     ///< The trainer raises `subdivisions` if it must.
    std::string start;             ///< The pretrained weights, in words.
    int backbone = 0;              ///< Their layers before the neck.
    bool has_trained_heads = false;
    bool is_from_scratch = false;  ///< Whatever the template expects.
};

struct CustomCfg {
    std::string text;
    Recipe recipe;
};

/// The template with only its classes and its size set.
Model shaped_model(const Template& source, int classes, std::optional<Size> size = std::nullopt);

/// The template with its heads, anchors and schedule fitted to a training set.
CustomCfg customise(const Template& source, std::span<const LabelledImage> training, int classes,
                    const CfgPlan& plan, const ProjectOptions& options);

/// For each anchor, from the smallest, the head that gets it. Heads go from the finest stride to the
/// coarsest, and had `shares` anchors each.
std::vector<size_t> assign_anchors(std::span<const float> sides, std::span<const int> strides,
                                   std::span<const int> shares);

}  // namespace stoker
