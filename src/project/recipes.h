#pragma once

#include <optional>

#include "project/cfg_editor.h"
#include "stoker/config/net_settings.h"

// The ways of training that `init` can write into a cfg. docs/recipe.md says what each choice is worth.

namespace stoker {

struct RecipeInput {
    const NetSettings& published;  ///< The template's.
    size_t images = 0;
    int classes = 0;
    size_t parameters = 0;
    std::optional<int> batch, iterations;  ///< The user's.
};

struct RecipeLength {
    int batch = 0, iterations = 0;
};

RecipeLength write_darknet_recipe(CfgEditor& cfg, const RecipeInput& input);

RecipeLength write_modern_recipe(CfgEditor& cfg, const RecipeInput& input);
/// For the sections of a [yolo] and of the convolution that feeds it.
void write_modern_head(CfgEditor& cfg, size_t head, size_t convolution);

/// Keeps the recipe of the template, and fits it to another length.
RecipeLength fit_own_recipe(CfgEditor& cfg, const RecipeInput& input);

/// On top of the modern recipe, for weights with so many layers before their neck.
void write_fine_tuning(CfgEditor& cfg, int backbone);
/// Takes out the keys that would hold back layers which are not pretrained.
void remove_fine_tuning(CfgEditor& cfg);

}  // namespace stoker
