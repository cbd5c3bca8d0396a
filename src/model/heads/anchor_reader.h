#pragma once

#include "model/heads/head_keys.h"
#include "stoker/model/anchor_layer.h"

namespace stoker {

/// The keys of every head with anchors. The head's own traits must be set.
void read_anchor_keys(SectionReader& section, Model& model, AnchorHead& head);

/// Those, and all others that [yolo] and [Gaussian_yolo] share. The caller makes the head's rule from the
/// result.
YoloRule read_yolo_keys(SectionReader& section, Model& model, AnchorLayer& layer);

}  // namespace stoker
