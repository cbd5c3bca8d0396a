#pragma once

#include "project/cfg_editor.h"

// The keys of [net] that keep a pretrained network from overfitting in a long run. A comment above each says
// what it replaced, because a project's cfg may start another run, of another length on other data.

namespace stoker {

/// `epoch_iterations` and `learning_rate` decide the decay. Where the cfg says how to turn or blend its
/// pictures, that stays.
void add_regularization(CfgEditor& cfg, double learning_rate, double epoch_iterations);

/// Takes back what add_regularization() wrote, except for augmentation that has been edited since. Returns
/// whether the cfg had any of it.
bool remove_regularization(CfgEditor& cfg);

}  // namespace stoker
