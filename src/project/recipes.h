#pragma once

#include <optional>

#include "project/cfg_editor.h"
#include "stoker/config/net_settings.h"

// The two ways of training that `init` can write into a cfg. docs/recipe.md says what each choice is worth.

namespace stoker {

struct RecipeInput {
    const NetSettings& published;  ///< The template's.
    size_t images = 0;
    int classes = 0;
    size_t parameters = 0;
    std::optional<int> batch, iterations;  ///< The user's.
};

struct RunLength {
    int batch = 0, iterations = 0;
};

RunLength write_darknet_recipe(CfgEditor& cfg, const RecipeInput& input);

RunLength write_modern_recipe(CfgEditor& cfg, const RecipeInput& input);
/// For the sections of a [yolo] and of the convolution that feeds it.
void write_modern_head(CfgEditor& cfg, size_t head, size_t convolution);

}  // namespace stoker
