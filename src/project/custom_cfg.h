#pragma once

#include "stoker/project/labelled_image.h"
#include "stoker/project/project.h"

namespace stoker {

/// A cfg to start from.
struct Template {
    std::string name;  ///< Without folder and extension.
    std::string file;  ///< For messages.
    std::string text;
    bool shipped = false;

    /// `model` is one of shipped_models(), or a path.
    static Template find(const std::string& model);
};

struct CustomCfg {
    std::string text;
    Recipe recipe;
};

/// The template with its heads, anchors and schedule fitted to a training set.
CustomCfg customise(const Template& source, std::span<const LabelledImage> training, int classes,
                    const ProjectOptions& options);

/// For each anchor, from the smallest, the head that gets it. Heads go from the finest stride to the
/// coarsest, and had `shares` anchors each.
std::vector<size_t> assign_anchors(std::span<const float> sides, std::span<const int> strides,
                                   std::span<const int> shares);

}  // namespace stoker
